package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/replank/replank/internal/sandbox/verdict"
)

const sessionFile = "session.json"

// The daemon's calls. Each is a POST with a JSON body.
const (
	PathFaults = "/faults"
	PathInject = "/inject"
	PathVerify = "/verify"
	PathReset  = "/reset"
)

// Session describes a running sandbox.
type Session struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// Cloud is the emulator's name.
	Cloud   string `json:"cloud"`
	Kubectl string `json:"kubectl"`
	// Env is what the env file sets, apart from PATH.
	Env map[string]string `json:"env"`
}

// Fault describes a fault or, without Help, asks for one.
type Fault struct {
	Name   string `json:"name"`
	Target string `json:"target,omitempty"`
	Help   string `json:"help,omitempty"`
	// Roll names the roll on whose behalf a node is rebooted.
	Roll string `json:"roll,omitempty"`
}

// Publish says that the sandbox is up.
func (d Dir) Publish(s Session) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return os.WriteFile(d.State(sessionFile), data, 0o600)
}

// Open finds the sandbox that is up in the folder.
func (d Dir) Open() (Session, error) {
	var s Session
	data, err := os.ReadFile(d.State(sessionFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("no sandbox is up in %s: start one with `replank-sandbox up --dir %[1]s`", d)
	}
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return s, fmt.Errorf("open the sandbox in %s: %w", d, err)
	}
	return s, nil
}

// Faults lists the sandbox's faults.
func (s Session) Faults(ctx context.Context) ([]Fault, error) {
	return call[[]Fault](ctx, s, PathFaults, struct{}{})
}

// Inject causes a fault, and returns once it has taken effect.
func (s Session) Inject(ctx context.Context, fault Fault) error {
	_, err := call[struct{}](ctx, s, PathInject, fault)
	return err
}

// Verify returns the judge's verdict.
func (s Session) Verify(ctx context.Context, terms verdict.Terms) (verdict.Verdict, error) {
	return call[verdict.Verdict](ctx, s, PathVerify, terms)
}

// Reset has the judge start a new record.
func (s Session) Reset(ctx context.Context) error {
	_, err := call[struct{}](ctx, s, PathReset, struct{}{})
	return err
}

func call[Reply, Request any](ctx context.Context, s Session, path string, body Request) (reply Reply, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+path, bytes.NewReader(data))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Authorization", "Bearer "+s.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply, fmt.Errorf("the sandbox does not answer, so take it down and up again: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(response.Body)
		return reply, errors.New(strings.TrimSpace(string(message)))
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}
