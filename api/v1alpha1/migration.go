package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Migration turns a roll into a blue/green move from its one pool to another.
// The roll's goal then describes the new pool.
//
// +kubebuilder:validation:XValidation:rule="self.to == oldSelf.to",message="only keepOld can change during a migration"
// +kubebuilder:validation:XValidation:rule="(has(self.keepName) && self.keepName) == (has(oldSelf.keepName) && oldSelf.keepName)",message="only keepOld can change during a migration"
// +kubebuilder:validation:XValidation:rule="!(has(self.keepOld) && self.keepOld && has(self.keepName) && self.keepName)",message="set keepOld or keepName, not both: the old pool has to go before its name is free"
type Migration struct {
	// To names the new pool. If there is none, it is made as a copy of the old.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	To string `json:"to"`
	// KeepOld leaves the old pool's machines drained and cordoned, instead of
	// deleting the pool.
	// +optional
	KeepOld bool `json:"keepOld,omitempty"`
	// KeepName makes To a temporary pool. Once the old pool is deleted, a new one
	// of the same name is made as a copy of To, and everything moves back.
	// +optional
	KeepName bool `json:"keepName,omitempty"`
}

// MigrationStatus is the journal of a migration's steps that concern whole pools.
type MigrationStatus struct {
	// Returning means that a migration with keepName is on its way back. The old
	// pool is then the temporary one, here and in status.pools.
	// +optional
	Returning bool `json:"returning,omitempty"`
	// Creation is set from the moment that the new pool's creation may have been
	// sent. Only then does a rollback remove the pool.
	// +optional
	Creation *Intent `json:"creation,omitempty"`
	// Deletion is set from the moment that the old pool's deletion may have been
	// sent. There is no rollback from here.
	// +optional
	Deletion *Intent `json:"deletion,omitempty"`
	// Removal is the same for the new pool, in a rollback.
	// +optional
	Removal *Intent `json:"removal,omitempty"`
	// HealthySince is since when the pool that takes the workloads has been fit
	// for them.
	// +optional
	HealthySince *metav1.MicroTime `json:"healthySince,omitempty"`
}

// AllPools names every pool that the roll may change.
func (s NodeRollSpec) AllPools() []string {
	if s.Migration == nil {
		return s.Pools
	}
	return append([]string{s.Migration.To}, s.Pools...)
}

// Returning reports whether the roll is a migration on its way back from its
// temporary pool.
func (r *NodeRoll) Returning() bool { return r.Status.Migration != nil && r.Status.Migration.Returning }

// Leg returns the pool that a migration is emptying, and the one that it fills.
func (r *NodeRoll) Leg() (from, to string) {
	if r.Returning() {
		return r.Spec.Migration.To, r.Spec.Pools[0]
	}
	return r.Spec.Pools[0], r.Spec.Migration.To
}

// MovedTo returns the pool on which a finished migration left the workloads. It
// is empty if they run under the first name, and for any other roll.
func (r *NodeRoll) MovedTo() string {
	m, phase := r.Spec.Migration, r.Status.Phase
	if m != nil && ((phase == RollSucceeded && !m.KeepName) || (phase == RollAborted && r.Returning())) {
		return m.To
	}
	return ""
}
