package aks

import (
	"encoding/json"
	"maps"

	"github.com/replank/replank/internal/provider/azure"
)

const apiVersion = "2025-05-01"

func request(what, path string) azure.Request {
	return azure.Request{What: what, Path: path, APIVersion: apiVersion}
}

type powerState struct {
	Code string `json:"code"`
}

type managedCluster struct {
	Properties struct {
		State    string     `json:"provisioningState"`
		Power    powerState `json:"powerState"`
		Version  string     `json:"currentKubernetesVersion"`
		Upgrades struct {
			Channel   string `json:"upgradeChannel"`
			OSChannel string `json:"nodeOSUpgradeChannel"`
		} `json:"autoUpgradeProfile"`
	} `json:"properties"`
}

type agentPool struct {
	Name       string         `json:"name"`
	Properties poolProperties `json:"properties"`
}

type poolProperties struct {
	ETag           string            `json:"eTag"`
	Type           string            `json:"type"`
	State          string            `json:"provisioningState"`
	Power          powerState        `json:"powerState"`
	Count          int               `json:"count"`
	MachineType    string            `json:"vmSize"`
	OSType         string            `json:"osType"`
	OSSKU          string            `json:"osSKU"`
	Version        string            `json:"orchestratorVersion"`
	CurrentVersion string            `json:"currentOrchestratorVersion"`
	Image          string            `json:"nodeImageVersion"`
	Autoscaled     bool              `json:"enableAutoScaling"`
	MinCount       int               `json:"minCount"`
	MaxCount       int               `json:"maxCount"`
	ScaleDownMode  string            `json:"scaleDownMode"`
	Priority       string            `json:"scaleSetPriority"`
	MaxPrice       float64           `json:"spotMaxPrice"`
	Mode           string            `json:"mode"`
	Labels         map[string]string `json:"nodeLabels"`
	Taints         []string          `json:"nodeTaints"`
	Status         struct {
		Error azure.Problem `json:"provisioningError"`
	} `json:"status"`

	// all holds every field, since a PUT resets those that it leaves out.
	all fields
}

func (p *poolProperties) UnmarshalJSON(data []byte) error {
	type known poolProperties
	if err := json.Unmarshal(data, (*known)(p)); err != nil {
		return err
	}
	return json.Unmarshal(data, &p.all)
}

// fields are the properties of a pool, as a PUT takes them.
type fields map[string]json.RawMessage

// writable returns the pool's fields, but for those that only AKS sets.
func (p poolProperties) writable() fields {
	f := maps.Clone(p.all)
	f.remove("eTag", "provisioningState", "currentOrchestratorVersion", "nodeImageVersion", "status")
	return f
}

func (f fields) remove(names ...string) {
	for _, name := range names {
		delete(f, name)
	}
}

func put[T int | float64 | bool | string | []string | map[string]string](f fields, name string, value T) {
	f[name], _ = json.Marshal(value) // these types always encode
}

type upgradeProfile struct {
	Properties struct {
		NewestImage string `json:"latestNodeImageVersion"`
		Upgrades    []struct {
			Version string `json:"kubernetesVersion"`
			Preview bool   `json:"isPreview"`
		} `json:"upgrades"`
	} `json:"properties"`
}

type availableVersions struct {
	Properties struct {
		Versions []struct {
			Version string `json:"kubernetesVersion"`
		} `json:"agentPoolVersions"`
	} `json:"properties"`
}

type machine struct {
	Name       string `json:"name"`
	Properties struct {
		ResourceID string `json:"resourceId"`
	} `json:"properties"`
}
