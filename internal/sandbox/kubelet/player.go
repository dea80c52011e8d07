package kubelet

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	kwok "sigs.k8s.io/kwok/pkg/apis/internalversion"
	"sigs.k8s.io/kwok/pkg/config/resources"
	"sigs.k8s.io/kwok/pkg/kwok/controllers"
	"sigs.k8s.io/kwok/pkg/log"
	"sigs.k8s.io/kwok/pkg/utils/informer"
	"sigs.k8s.io/kwok/pkg/utils/lifecycle"

	"github.com/replank/replank/internal/sandbox/fleet"
)

//go:embed pod-running.tmpl
var podRunning string

//go:embed pod-finished.tmpl
var podFinished string

//go:embed pod-interrupted.tmpl
var podInterrupted string

// stage names one step of a pod's life.
type stage string

const (
	stageStart        stage = "start"
	stageStartAtOnce  stage = "start-at-once"
	stageStartUnready stage = "start-unready"
	stageSucceed      stage = "succeed"
	stageFail         stage = "fail"
	stageInterrupt    stage = "interrupt"
	stageStop         stage = "stop"
	stageDelete       stage = "delete"
)

// player wraps kwok's pod controller. It has no watch of its own. It receives copies of pods that are
// annotated with the stage to play, so the real pods need no annotation.
type player struct {
	events chan informer.Event[*corev1.Pod]
}

func startPlayer(ctx context.Context, client kubernetes.Interface, podStart time.Duration) (*player, error) {
	run := kwok.StageStep{Patch: &kwok.StagePatch{Subresource: "status", Template: podRunning}}
	finish := kwok.StageStep{Patch: &kwok.StagePatch{Subresource: "status", Template: podFinished}}
	interrupt := kwok.StageStep{Patch: &kwok.StagePatch{Subresource: "status", Template: podInterrupted}}
	remove := kwok.StageStep{Delete: true}
	stages, err := lifecycle.NewLifecycle([]*kwok.Stage{
		newStage(stageStart, podStart, run),
		newStage(stageStartAtOnce, 0, run),
		newStage(stageStartUnready, podStart, run),
		newStage(stageSucceed, podStart, finish),
		newStage(stageFail, podStart, finish),
		newStage(stageInterrupt, podStart, interrupt),
		// One stage does both, since a start that was already under way may overwrite the last phase.
		newStage(stageStop, 0, finish, remove),
		newStage(stageDelete, 0, remove),
	})
	if err != nil {
		return nil, fmt.Errorf("load kwok's stages: %w", err)
	}
	controller, err := controllers.NewPodController(controllers.PodControllerConfig{
		TypedClient:          client,
		CIDR:                 "127.128.0.1/9", // the API server dials pods too
		NodeGetFunc:          func(string) (*controllers.NodeInfo, bool) { return nil, true },
		Lifecycle:            resources.NewStaticGetter(stages),
		PlayStageParallelism: 16,
	})
	if err != nil {
		return nil, fmt.Errorf("start kwok: %w", err)
	}
	p := &player{events: make(chan informer.Event[*corev1.Pod], 256)}
	return p, controller.Start(log.NewContext(ctx, log.NewLogger(os.Stderr, log.LevelWarn)), p.events)
}

func newStage(name stage, delay time.Duration, steps ...kwok.StageStep) *kwok.Stage {
	return &kwok.Stage{
		ObjectMeta: metav1.ObjectMeta{Name: string(name)},
		Spec: kwok.StageSpec{
			Selector: &kwok.StageSelector{MatchAnnotations: map[string]string{"stage": string(name)}},
			Delay:    &kwok.StageDelay{DurationMilliseconds: new(delay.Milliseconds())},
			Steps:    steps,
		},
	}
}

// play replaces any stage that the pod is waiting for.
func (p *player) play(ctx context.Context, pod *corev1.Pod, name stage, m fleet.Machine) {
	pod = pod.DeepCopy()
	pod.ManagedFields = nil
	pod.Annotations = map[string]string{
		"stage": string(name), "hostIP": m.Address.String(), "containerID": bootMark(m) + string(pod.UID),
		"restarts": fmt.Sprint(restarts(pod)), "message": taskOf(pod, m).message,
	}
	pod.ResourceVersion += "/" + string(name) // kwok skips a version that it has queued
	p.send(ctx, informer.Modified, pod)
}

func (p *player) cancel(ctx context.Context, name cache.ObjectName) {
	p.send(ctx, informer.Deleted, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})
}

func (p *player) send(ctx context.Context, kind informer.EventType, pod *corev1.Pod) {
	select {
	case p.events <- informer.Event[*corev1.Pod]{Type: kind, Object: pod}:
	case <-ctx.Done():
	}
}
