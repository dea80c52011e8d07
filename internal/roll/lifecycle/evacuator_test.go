package lifecycle

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/storage"
)

func TestCopyProgressKeepsItsStartUntilTheDataOutgrowsIt(t *testing.T) {
	at := func(second int64) metav1.MicroTime { return metav1.NewMicroTime(time.Unix(second, 0)) }
	var progress *v1alpha1.CopyProgress
	for second, step := range []struct {
		work, bytes int64
		want        *v1alpha1.CopyProgress
	}{
		{5, 100, &v1alpha1.CopyProgress{Since: at(0), Bytes: 100, BytesLeft: 100}},
		{4, 60, &v1alpha1.CopyProgress{Since: at(0), Bytes: 100, BytesLeft: 60}},
		{3, 80, &v1alpha1.CopyProgress{Since: at(0), Bytes: 100, BytesLeft: 80}},
		{6, 150, &v1alpha1.CopyProgress{Since: at(3), Bytes: 150, BytesLeft: 150}},
		{0, 150, nil},
		{1, 0, nil},
	} {
		progress = copyProgress(progress, storage.Member{WorkLeft: step.work, BytesLeft: step.bytes}, at(int64(second)))
		if diff := cmp.Diff(step.want, progress); diff != "" {
			t.Errorf("at second %d (-want +got):\n%s", second, diff)
		}
	}
}
