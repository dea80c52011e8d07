package guard

import (
	"io"
	"math/rand/v2"
	"net"
)

// forward stands in for a Service: it passes each connection to some replica that is ready, and tries no other.
// Unlike a real one, it drops a replica at the instant when that ends.
func forward(service net.Listener, replicas []*replica) {
	for {
		caller, err := service.Accept()
		if err != nil {
			return
		}
		go func() {
			defer caller.Close()
			for _, i := range rand.Perm(len(replicas)) {
				if address := replicas[i].endpoint(); address != "" {
					join(caller, address)
					return
				}
			}
		}()
	}
}

// join copies both ways, until either side closes.
func join(caller net.Conn, address string) {
	replica, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer replica.Close()
		_, _ = io.Copy(replica, caller)
	}()
	_, _ = io.Copy(caller, replica)
}
