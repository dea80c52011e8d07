package terraform

import (
	"bytes"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/api/v1alpha1"
)

// convert copies between a model and an API type, which have the same JSON form. A field that only the source
// has is an error, so that it is not silently lost.
func convert[T any](from any) (to T, err error) {
	data, err := json.Marshal(from)
	if err != nil {
		return to, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return to, decoder.Decode(&to)
}

// rollSettings are the arguments that every resource has for its rolls.
type rollSettings struct {
	Policy    *policyModel    `tfsdk:"policy" json:"policy,omitempty"`
	Overrides *overridesModel `tfsdk:"overrides" json:"overrides,omitempty"`
}

func (t rollSettings) forAPI() (v1alpha1.RollPolicy, v1alpha1.Overrides, error) {
	policy, policyErr := convert[v1alpha1.RollPolicy](t.Policy)
	overrides, overridesErr := convert[v1alpha1.Overrides](t.Overrides)
	return policy, overrides, errors.Join(policyErr, overridesErr)
}

// A limit is a number or a percentage. Terraform has to hold either as a string.
type limit string

func (l limit) MarshalJSON() ([]byte, error) { return json.Marshal(intstr.Parse(string(l))) }

func (l *limit) UnmarshalJSON(data []byte) error {
	var v intstr.IntOrString
	err := json.Unmarshal(data, &v)
	*l = limit(v.String())
	return err
}

type policyModel struct {
	MaxSurge            *limit         `tfsdk:"max_surge" json:"maxSurge,omitempty"`
	MaxUnavailable      *limit         `tfsdk:"max_unavailable" json:"maxUnavailable,omitempty"`
	MaxParallel         *int32         `tfsdk:"max_parallel" json:"maxParallel,omitempty"`
	Canary              *int32         `tfsdk:"canary" json:"canary,omitempty"`
	Soak                *string        `tfsdk:"soak" json:"soak,omitempty"`
	Settle              *string        `tfsdk:"settle" json:"settle,omitempty"`
	StepTimeout         *string        `tfsdk:"step_timeout" json:"stepTimeout,omitempty"`
	DeregistrationDelay *string        `tfsdk:"deregistration_delay" json:"deregistrationDelay,omitempty"`
	MaxNodeAge          *string        `tfsdk:"max_node_age" json:"maxNodeAge,omitempty"`
	DeadAfter           *string        `tfsdk:"dead_after" json:"deadAfter,omitempty"`
	RemoteStorage       []string       `tfsdk:"remote_storage" json:"remoteStorage,omitempty"`
	Consents            []consentModel `tfsdk:"consents" json:"consents,omitempty"`
	Windows             []windowModel  `tfsdk:"windows" json:"windows,omitzero"`
	IgnoreHealthChecks  []string       `tfsdk:"ignore_health_checks" json:"ignoreHealthChecks,omitempty"`
	Checks              []checkModel   `tfsdk:"checks" json:"checks,omitempty"`
	QuorumCheck         *string        `tfsdk:"quorum_check" json:"quorumCheck,omitempty"`
	ReplicatedClaims    []claimsModel  `tfsdk:"replicated_claims" json:"replicatedClaims,omitempty"`
	Probe               *probeModel    `tfsdk:"probe" json:"probe,omitempty"`
}

type consentModel struct {
	Namespace string   `tfsdk:"namespace" json:"namespace"`
	Workload  *string  `tfsdk:"workload" json:"workload,omitempty"`
	Accept    []string `tfsdk:"accept" json:"accept"`
	Volumes   []string `tfsdk:"volumes" json:"volumes,omitempty"`
}

type windowModel struct {
	Days        []string `tfsdk:"days" json:"days,omitempty"`
	Weeks       []string `tfsdk:"weeks" json:"weeks,omitempty"`
	DaysOfMonth []int32  `tfsdk:"days_of_month" json:"daysOfMonth,omitempty"`
	Start       string   `tfsdk:"start" json:"start"`
	End         string   `tfsdk:"end" json:"end"`
	TimeZone    *string  `tfsdk:"time_zone" json:"timeZone,omitempty"`
}

type checkModel struct {
	Name        string             `tfsdk:"name" json:"name"`
	When        []string           `tfsdk:"when" json:"when"`
	MaxParallel *int32             `tfsdk:"max_parallel" json:"maxParallel,omitempty"`
	Objects     *objectsCheckModel `tfsdk:"objects" json:"objects,omitempty"`
	HTTP        *httpCheckModel    `tfsdk:"http" json:"http,omitempty"`
	Job         *jobCheckModel     `tfsdk:"job" json:"job,omitempty"`
}

type objectsCheckModel struct {
	APIVersion string         `tfsdk:"api_version" json:"apiVersion"`
	Kind       string         `tfsdk:"kind" json:"kind"`
	Namespace  *string        `tfsdk:"namespace" json:"namespace,omitempty"`
	Selector   *selectorModel `tfsdk:"selector" json:"selector,omitempty"`
	Expression string         `tfsdk:"expression" json:"expression"`
}

type selectorModel struct {
	MatchLabels      map[string]string  `tfsdk:"match_labels" json:"matchLabels,omitempty"`
	MatchExpressions []requirementModel `tfsdk:"match_expressions" json:"matchExpressions,omitempty"`
}

type requirementModel struct {
	Key      string   `tfsdk:"key" json:"key"`
	Operator string   `tfsdk:"operator" json:"operator"`
	Values   []string `tfsdk:"values" json:"values,omitempty"`
}

type httpCheckModel struct {
	URL    string  `tfsdk:"url" json:"url"`
	Method *string `tfsdk:"method" json:"method,omitempty"`
}

type jobCheckModel struct {
	Namespace          string   `tfsdk:"namespace" json:"namespace"`
	Image              string   `tfsdk:"image" json:"image"`
	Command            []string `tfsdk:"command" json:"command"`
	ServiceAccountName *string  `tfsdk:"service_account_name" json:"serviceAccountName,omitempty"`
	EnvFromSecret      *string  `tfsdk:"env_from_secret" json:"envFromSecret,omitempty"`
}

type claimsModel struct {
	Namespace      string `tfsdk:"namespace" json:"namespace"`
	Name           string `tfsdk:"name" json:"name"`
	Check          string `tfsdk:"check" json:"check"`
	DeleteStranded bool   `tfsdk:"delete_stranded" json:"deleteStranded"`
}

type probeModel struct {
	StorageClass string  `tfsdk:"storage_class" json:"storageClass"`
	Namespace    *string `tfsdk:"namespace" json:"namespace,omitempty"`
	Image        *string `tfsdk:"image" json:"image,omitempty"`
}

type overridesModel struct {
	AllowPods          []string `tfsdk:"allow_pods" json:"allowPods,omitempty"`
	AcceptDataLoss     []string `tfsdk:"accept_data_loss" json:"acceptDataLoss,omitempty"`
	AcceptOutage       []string `tfsdk:"accept_outage" json:"acceptOutage,omitempty"`
	DeleteEmptyDirData *bool    `tfsdk:"delete_emptydir_data" json:"deleteEmptyDirData,omitempty"`
}
