package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"strings"

	"github.com/replank/replank/internal/sandbox/child"
)

// The network uses the addresses that are reserved for test beds. Each node has a link of its own to the
// router, which is in a network namespace with no other link.

// Network returns the addresses of the nodes.
func Network() netip.Prefix { return netip.MustParsePrefix("198.18.0.0/16") }

// Router returns the address at which nodes and pods reach what Forward forwards.
func Router() netip.Addr { return netip.MustParseAddr("198.18.255.254") }

// podSubnet returns the addresses of a node's pods.
func podSubnet(node netip.Addr) (netip.Prefix, error) {
	address := node.As4()
	if address[2] != 0 {
		return netip.Prefix{}, errors.New("the network has no room for the pods of another machine: start a new sandbox")
	}
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 19, address[3], 0}), 24), nil
}

func (r *Rack) startRouter() (err error) {
	if r.router, err = r.add("router", "router"); err != nil {
		return err
	}
	if err := r.router.PowerOn(); err != nil {
		return err
	}
	// A packet needs some route before kube-proxy's rules can send it on to a pod. This one leads nowhere.
	return r.configureRouter(`link set lo up
		address add %[1]s/32 dev lo
		link add nowhere up type veth peer name nowhere-peer
		route add default dev nowhere src %[1]s`, Router())
}

// link joins a machine to the router. The link of an earlier boot may not be gone yet, so each has a new name.
func (r *Rack) link(m *Machine) error {
	pods, err := podSubnet(m.address)
	if err != nil {
		return err
	}
	r.links++
	return r.configureRouter(`link add node%[1]d up type veth peer name eth0 netns %[2]d
		route replace %[3]s dev node%[1]d src %[5]s
		route replace %[4]s via %[3]s dev node%[1]d onlink src %[5]s`, r.links, m.init.Pid, m.address, pods, Router())
}

// configureRouter runs commands of ip, a line each, in the router's network.
func (r *Rack) configureRouter(format string, args ...any) error {
	cmd := exec.Command("nsenter", "--net="+r.network(), "--root="+r.config.Root, "ip", "-batch", "-")
	cmd.Env, cmd.Stdin = []string{systemPath}, strings.NewReader(fmt.Sprintf(format+"\n", args...))
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

func (r *Rack) network() string { return fmt.Sprintf("/proc/%d/ns/net", r.router.init.Pid) }

// Dial connects from the router to a node, a pod or a Service.
func (r *Rack) Dial(ctx context.Context, _, address string) (conn net.Conn, err error) {
	// Only a dial that needs no name server opens its socket on the calling thread.
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("the sandbox has no name server: %w", err)
	}
	err = inNetwork(r.network(), func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp4", to.String())
		return err
	})
	return conn, err
}

// Forward lets nodes and pods reach a port of this machine's loopback, as the same port of the router,
// for the rest of the process's life.
func (r *Rack) Forward(port uint16) error {
	var listener net.Listener
	if err := inNetwork(r.network(), func() (err error) {
		listener, err = net.Listen("tcp4", netip.AddrPortFrom(Router(), port).String())
		return err
	}); err != nil {
		return err
	}
	go func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer inside.Close()
				if outside, err := net.Dial("tcp4", fmt.Sprint("127.0.0.1:", port)); err == nil {
					splice(inside, outside)
				}
			}()
		}
	}()
	return nil
}

// Expose returns an address on loopback that leads to a port of a node, for the rest of the process's life.
// Like a load balancer, it closes the connections to a machine that has lost power.
func (r *Rack) Expose(to netip.AddrPort) (netip.AddrPort, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return netip.AddrPort{}, err
	}
	go func() {
		for {
			outside, err := listener.Accept()
			if err != nil {
				return
			}
			go r.relay(outside, to)
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort(), nil
}

func (r *Rack) relay(outside net.Conn, to netip.AddrPort) {
	defer outside.Close()
	var boot *child.Process
	r.mu.Lock()
	for _, m := range r.machines {
		if m.address == to.Addr() {
			boot = m.init
		}
	}
	r.mu.Unlock()
	if boot == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-boot.Exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	if inside, err := r.Dial(ctx, "tcp", to.String()); err == nil {
		context.AfterFunc(ctx, func() { inside.Close() })
		splice(outside, inside)
	}
}

// ServeHTTP answers a CONNECT with a tunnel from the router, through which the API server reaches
// kubelets and pods.
func (r *Rack) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	inside, err := r.Dial(request.Context(), "tcp", request.URL.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer inside.Close()
	outside, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	fmt.Fprint(outside, "HTTP/1.1 200 OK\r\n\r\n")
	splice(inside, outside)
}

// splice copies both ways until either side ends, and closes both.
func splice(a, b net.Conn) {
	go func() {
		_, _ = io.Copy(a, b) // the peer sees any error as the end of its connection
		a.Close()
	}()
	_, _ = io.Copy(b, a)
	b.Close()
}
