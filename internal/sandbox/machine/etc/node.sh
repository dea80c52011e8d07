. /etc/sandbox/services.sh

ip address add "$ADDRESS/32" dev eth0
ip link set eth0 up
ip route add default via "$ROUTER" dev eth0 onlink
: >/etc/resolv.conf

mkdir -p /etc/cni/net.d /etc/kubernetes/manifests
cat >/etc/cni/net.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "ptp",
  "ipam": {"type": "host-local", "dataDir": "/run/cni", "subnet": "$POD_SUBNET", "routes": [{"dst": "0.0.0.0/0"}]}
}]}
END

# The practice upgrade leaves a build's name, which becomes part of the version at the kubelet's next start.
installed_kubelet() {
	if [ -e /etc/sandbox/build ]; then
		set -- "--version=$(kubelet --version | cut -d ' ' -f 2)+$(cat /etc/sandbox/build)" "$@"
	fi
	kubelet "$@"
}

service containerd --config /etc/sandbox/containerd.toml --log-level warn
service installed_kubelet --config /etc/sandbox/kubelet.yaml --kubeconfig /etc/sandbox/kubeconfig --cloud-provider external \
	--hostname-override "$NODE_NAME" --node-ip "$ADDRESS" --node-labels "$LABELS" ${TAINTS:+--register-with-taints "$TAINTS"}
service_proxy "$NODE_NAME"
wait
