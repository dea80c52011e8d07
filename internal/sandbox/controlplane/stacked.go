package controlplane

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"text/template"
)

const (
	// EtcdPort is where a member serves its clients.
	EtcdPort = 2379

	etcdAuthorityFile = "etcd-ca.crt"
	etcdCertFile      = "etcd-client.crt"
	etcdKeyFile       = "etcd-client.key"
)

//go:embed etcd-pod.yaml
var etcdPod string

// An EtcdMember runs on a node.
type EtcdMember struct {
	Node    string
	Address netip.Addr
	// Endpoint is an address on loopback that leads to the member's EtcdPort.
	Endpoint netip.AddrPort
}

// StackedEtcd is an etcd whose members are static pods on real kubelets, as kubeadm lays them out. It has an
// authority of its own.
type StackedEtcd struct {
	members   []EtcdMember
	authority *Authority
}

// NewStackedEtcd makes the certificates, and starts nothing.
func NewStackedEtcd(members []EtcdMember) (*StackedEtcd, error) {
	var addresses []netip.Addr
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	a, err := NewAuthority(addresses...)
	if err != nil {
		return nil, fmt.Errorf("generate etcd's certificates: %w", err)
	}
	return &StackedEtcd{members: members, authority: a}, errors.Join(
		os.WriteFile(etcdAuthorityFile, a.PEM, 0o600), os.WriteFile(etcdCertFile, a.certPEM, 0o600), os.WriteFile(etcdKeyFile, a.keyPEM, 0o600))
}

// Files returns, by node and by path, what makes each member's kubelet run it from the image.
func (e *StackedEtcd) Files(image string) (map[string]map[string][]byte, error) {
	pod, err := template.New("etcd").Parse(etcdPod)
	if err != nil {
		return nil, err
	}
	var peers []string
	for _, m := range e.members {
		peers = append(peers, fmt.Sprintf("%s=https://%s:2380", m.Node, m.Address))
	}
	const pki = "etc/kubernetes/pki/etcd/"
	a, files := e.authority, map[string]map[string][]byte{}
	for _, m := range e.members {
		var manifest bytes.Buffer
		if err := pod.Execute(&manifest, map[string]any{"Name": m.Node, "Address": m.Address, "Peers": strings.Join(peers, ","), "Image": image}); err != nil {
			return nil, err
		}
		files[m.Node] = map[string][]byte{
			"etc/kubernetes/manifests/etcd.yaml": manifest.Bytes(),
			pki + "ca.crt":                       a.PEM,
			pki + "server.crt":                   a.certPEM, pki + "server.key": a.keyPEM,
			pki + "peer.crt": a.certPEM, pki + "peer.key": a.keyPEM,
		}
	}
	return files, nil
}

func (e *StackedEtcd) apiServerFlags() []string {
	var servers []string
	for _, m := range e.members {
		servers = append(servers, "https://"+m.Endpoint.String())
	}
	return []string{
		"--etcd-servers=" + strings.Join(servers, ","),
		"--etcd-cafile=" + etcdAuthorityFile, "--etcd-certfile=" + etcdCertFile, "--etcd-keyfile=" + etcdKeyFile,
	}
}
