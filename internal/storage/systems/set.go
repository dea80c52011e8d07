// Package systems finds the storage systems of a cluster and asks them all at
// once. One that it recognises and has no driver for is reported as unjudged,
// which blocks a roll.
package systems

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/local"
)

const (
	// discoveryLife is how long a discovery is trusted.
	discoveryLife = 30 * time.Second
	// readTimeout keeps a system that hangs from silencing the others.
	readTimeout = 2 * time.Minute
	// surveyTimeout bounds a whole survey, and so the age of its oldest part.
	surveyTimeout = readTimeout + 30*time.Second
	// settlePause is the time between two surveys of a system that is unsettled.
	settlePause = 2 * time.Second
)

// A Set is the storage of one cluster. It is safe for concurrent use.
type Set struct {
	api     *kubeapi.API
	table   []system
	now     func() time.Time
	timeout time.Duration
	last    atomic.Pointer[discovery]
}

// New returns the storage of a cluster. It does not yet talk to it.
func New(api *kubeapi.API) *Set {
	s := &Set{api: api, table: table(), now: time.Now, timeout: readTimeout}
	s.last.Store(&discovery{})
	return s
}

// Survey is SurveyOnce for a caller that will not ask again. While a system is in
// a transient state, it repeats the survey, for up to storage.SettleTime.
func (s *Set) Survey(ctx context.Context, stopping []string) (storage.Survey, error) {
	giveUp := s.now().Add(storage.SettleTime)
	for {
		survey, err := s.SurveyOnce(ctx, stopping)
		if err != nil || !survey.Unsettled() || !s.now().Before(giveUp) {
			return survey, err
		}
		select {
		case <-ctx.Done():
			return storage.Survey{}, fmt.Errorf("wait for storage to settle: %w", context.Cause(ctx))
		case <-time.After(settlePause):
		}
	}
}

// SurveyOnce reads every storage system now. One that gives no report is in
// Failures, and an error means that it is unknown which systems there are.
// stopping is as for storage.Driver.Read.
func (s *Set) SurveyOnce(ctx context.Context, stopping []string) (storage.Survey, error) {
	ctx, stop := context.WithTimeout(ctx, surveyTimeout)
	defer stop()
	volumes, found, err := s.look(ctx)
	if err != nil {
		return storage.Survey{}, fmt.Errorf("discover storage: %w", err)
	}
	survey := storage.Survey{Reports: map[string]storage.Report{}, Failures: map[string]string{}}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, driver := range found.drivers {
		wg.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, s.timeout)
			defer cancel()
			report, err := driver.Read(ctx, stopping)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				survey.Failures[driver.Name()] = err.Error()
				survey.Restarting = survey.Restarting || errors.Is(err, storage.ErrTransient)
				return
			}
			survey.Reports[driver.Name()] = report
		})
	}
	wg.Wait()

	// Local volumes come last, as they are what the others leave.
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if report, err := s.local(found).Judge(ctx, volumes); err != nil {
		survey.Failures[local.Name] = err.Error()
	} else if len(report.Members)+len(report.Findings) > 0 {
		survey.Reports[local.Name] = report
	}
	return survey, nil
}

// Driver returns the driver behind a report of the latest Survey.
func (s *Set) Driver(name string) (storage.Driver, bool) {
	found := s.last.Load()
	if name == local.Name {
		return s.local(found), true
	}
	for _, driver := range found.drivers {
		if driver.Name() == name {
			return driver, true
		}
	}
	return nil, false
}

// Watches returns the installed kinds whose changes call for a new Survey, as
// of the latest one. The list grows when a system is installed.
func (s *Set) Watches() []schema.GroupVersionKind {
	kinds := []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("PersistentVolume")}
	for _, driver := range s.last.Load().drivers {
		watcher, ok := driver.(Watcher)
		if !ok {
			continue
		}
		for _, kind := range watcher.Watches() {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

func (s *Set) local(found *discovery) *local.Driver {
	return local.New(s.api, func(pv *corev1.PersistentVolume) bool {
		return slices.ContainsFunc(s.table, func(sys system) bool { return sys.owns(pv) }) ||
			slices.ContainsFunc(found.drivers, func(driver storage.Driver) bool {
				claimer, ok := driver.(Claimer)
				return ok && claimer.Claims(pv)
			})
	})
}
