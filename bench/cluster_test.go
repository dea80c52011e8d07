package bench

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/replank/replank/test/harness"
)

// BenchmarkLargeCluster rolls 100 and 1,000 nodes on the real control plane, with
// ten pods a node and the default surge of 10%.
func BenchmarkLargeCluster(b *testing.B) {
	const podsPerNode = 10
	type perNode struct{ writes, cpu, movedTwice float64 }
	roll := func(nodes int) (cost perNode) {
		once(b, strconv.Itoa(nodes), func(b *testing.B) {
			s := up(b, "--zones", "2", "--nodes", strconv.Itoa(nodes), "--apps", strconv.Itoa(nodes), "--replicas", strconv.Itoa(podsPerNode), "--namespaces", strconv.Itoa(nodes/10))
			cmd := s.Command(b, "replank", rollArgs()...)
			writes := countWrites(b, s, cmd)
			timeRoll(b, s, nodes, func() { harness.MustRun(b, cmd) }, "--max-surge", strconv.Itoa(nodes/10))
			cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			cost = perNode{writes: float64(writes.Load()) / float64(nodes), cpu: milliseconds(cpu) / float64(nodes)}
			cost.movedTwice = float64(s.Verify(b).Facts.PodsMovedTwice) / float64(nodes)
			b.ReportMetric(cost.writes, "writes/node")
			b.ReportMetric(cost.cpu, "cpu-ms/node")
		})
		return cost
	}
	if small, large := roll(100), roll(1000); small.writes > 0 && large.writes > 0 {
		targets(b, target{"writes-1000/100", large.writes / small.writes, 1.2}, target{"cpu-1000/100", large.cpu / small.cpu, 1.2},
			target{"moved-twice/pods", large.movedTwice / podsPerNode, 0.01})
	}
}

// countWrites has a command reach the API server through a proxy that counts all
// its requests but reads.
func countWrites(b *testing.B, s *harness.Sandbox, cmd *exec.Cmd) *atomic.Int64 {
	server, urlErr := url.Parse(s.REST.Host)
	// The proxy adds no credentials: the command brings its own.
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(s.REST))
	if err = errors.Join(urlErr, err); err != nil {
		b.Fatal(err)
	}
	writes := new(atomic.Int64)
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(server)
			if r.In.Method != http.MethodGet {
				writes.Add(1)
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	b.Cleanup(proxy.Close)

	path := filepath.Join(b.TempDir(), "kubeconfig")
	err = clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: proxy.URL, CertificateAuthorityData: pemOf(proxy)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"proxy": {Token: s.REST.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy", AuthInfo: "proxy"}},
		CurrentContext: "proxy",
	}, path)
	if err != nil {
		b.Fatal(err)
	}
	cmd.Env = append(cmd.Env, "KUBECONFIG="+path)
	return writes
}

func pemOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// BenchmarkCloudReads counts the cloud's requests while a roll waits for machines
// that never join.
func BenchmarkCloudReads(b *testing.B) {
	const window = 30 * time.Second
	wait := func(nodes int) (perMinute float64) {
		once(b, strconv.Itoa(nodes), func(b *testing.B) {
			s := up(b, "--nodes", strconv.Itoa(nodes))
			s.Fault(b, "never-join")
			p := harness.Start(b, s.Command(b, "replank", rollArgs("--max-surge", "100%")...))
			harness.Eventually(b, "the roll to wait", func(context.Context) (bool, error) { return strings.Contains(p.Output(), "has not joined"), nil })
			// By then the polling has slowed to its steady pace.
			time.Sleep(window)
			before := requests(b, s)
			time.Sleep(window)
			perMinute = float64(requests(b, s)-before) / window.Minutes()
			b.ReportMetric(perMinute, "requests/min")
		})
		return perMinute
	}
	if small, large := wait(9), wait(90); small > 0 && large > 0 {
		// One poll more or less falls into the window.
		targets(b, target{"90/9", large / small, 1.25})
	}
}

func requests(b *testing.B, s *harness.Sandbox) (total int) {
	for _, n := range s.Verify(b).Facts.CloudRequests {
		total += n
	}
	return total
}
