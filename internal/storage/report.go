package storage

import (
	"time"

	"github.com/replank/replank/internal/finding"
)

// A Report is one storage cluster at one moment.
type Report struct {
	// Members holds the nodes that the system knows, by node name. Every node
	// with a copy is one.
	Members map[string]Member
	Volumes []Volume
	// Pods selects the system's own pods. They need no consent, leave last, and
	// have budgets that the system opens and closes as it sees fit.
	Pods []PodSelector
	// Alarms are the system's own complaints, beyond what Volumes show. Nothing
	// goes offline or is deleted while one stands, unless the user ignores it.
	Alarms []Alarm
	// StopRefusal is the system's reason why the nodes that Read was asked
	// about may not be offline together. It is empty if they may.
	StopRefusal string
	// Patience is how long the system may rightly take to react to a node that
	// stopped. No step's deadline is shorter.
	Patience time.Duration
	// Findings concern any roll of a member, and are heeded before it starts.
	Findings []finding.Finding
}

// A PodSelector matches the pods of one namespace that have all the labels.
type PodSelector struct {
	Namespace string
	Labels    map[string]string
}

// An Alarm is one of the system's health checks that is failing.
type Alarm struct {
	// Code is the system's name for the check, by which a user can ignore it.
	Code    string
	Message string
}

// A Survey is what all the storage systems of a cluster answered to one round
// of questions, by Driver.Name.
type Survey struct {
	Reports map[string]Report
	// Failures holds the error of each system that gave no report.
	Failures map[string]string
}
