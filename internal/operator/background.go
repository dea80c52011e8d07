package operator

import (
	"context"
	"fmt"
	"os"
	"os/user"
)

// A Background is a call to Run in a goroutine. A nil *Background is not running.
type Background struct {
	cancel context.CancelFunc
	result chan error
}

// Start calls Run in a goroutine. It takes no context, because an interrupted command needs the
// controllers to keep running until it has paused its roll.
func Start(options Options) *Background {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Background{cancel: cancel, result: make(chan error, 1)}
	go func() {
		defer cancel()
		c.result <- Run(ctx, options)
	}()
	return c
}

// Ended returns a channel that receives the result of Run if it returns without a call to Stop.
func (c *Background) Ended() <-chan error {
	if c == nil {
		return nil
	}
	return c.result
}

// Stop returns once calls in flight have returned and the Lease is released.
func (c *Background) Stop() error {
	if c == nil {
		return nil
	}
	c.cancel()
	return <-c.result
}

// Identity returns the Lease holder identity for this process. It tells a person where the process runs.
func Identity() string {
	name, host := "unknown", "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if hostname, err := os.Hostname(); err == nil {
		host = hostname
	}
	return fmt.Sprintf("%s@%s (pid %d)", name, host, os.Getpid())
}
