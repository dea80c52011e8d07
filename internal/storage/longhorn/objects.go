package longhorn

import (
	"encoding/json"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Longhorn's kinds. The types below have only the fields that the driver uses.
const (
	nodeKind    = "Node"
	volumeKind  = "Volume"
	replicaKind = "Replica"
	engineKind  = "Engine"
	settingKind = "Setting"

	attachmentKind      = "VolumeAttachment"
	backingImageKind    = "BackingImage"
	instanceManagerKind = "InstanceManager"
)

func gvk(kind string) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: "longhorn.io", Version: "v1beta2", Kind: kind}
}

type node struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		AllowScheduling   bool                `json:"allowScheduling"`
		EvictionRequested bool                `json:"evictionRequested"`
		Disks             map[string]diskSpec `json:"disks"`
		Tags              []string            `json:"tags"`
	} `json:"spec"`
	Status struct {
		Conditions conditions            `json:"conditions"`
		Disks      map[string]diskStatus `json:"diskStatus"`
		Zone       string                `json:"zone"`
	} `json:"status"`
}

// diskSpec has all of Longhorn's fields, because a removed disk is added again from it.
type diskSpec struct {
	Type              string   `json:"diskType,omitempty"`
	Path              string   `json:"path"`
	Driver            string   `json:"diskDriver,omitempty"`
	AllowScheduling   bool     `json:"allowScheduling"`
	EvictionRequested bool     `json:"evictionRequested"`
	Reserved          int64    `json:"storageReserved"`
	Tags              []string `json:"tags,omitempty"`
}

type diskStatus struct {
	Conditions    conditions       `json:"conditions"`
	UUID          string           `json:"diskUUID"`
	Maximum       int64            `json:"storageMaximum"`
	Available     int64            `json:"storageAvailable"`
	Scheduled     int64            `json:"storageScheduled"`
	Replicas      map[string]int64 `json:"scheduledReplica"`
	BackingImages map[string]int64 `json:"scheduledBackingImage"`
}

type volume struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size                 int64    `json:"size,string"`
		Replicas             int      `json:"numberOfReplicas"`
		StaleMinutes         int64    `json:"staleReplicaTimeout"`
		DataLocality         string   `json:"dataLocality"`
		DataEngine           string   `json:"dataEngine"`
		OfflineRebuilding    string   `json:"offlineRebuilding"`
		ZoneSoftAntiAffinity string   `json:"replicaZoneSoftAntiAffinity"`
		NodeSelector         []string `json:"nodeSelector"`
		DiskSelector         []string `json:"diskSelector"`
		BackingImage         string   `json:"backingImage"`
		CloneMode            string   `json:"cloneMode"`
		Standby              bool     `json:"Standby"`
		DataLayout           struct {
			Type string `json:"type"`
		} `json:"dataLayout"`
	} `json:"spec"`
	Status struct {
		State      string     `json:"state"`
		Robustness string     `json:"robustness"`
		Node       string     `json:"currentNodeID"`
		Restoring  bool       `json:"restoreRequired"`
		ActualSize int64      `json:"actualSize"`
		Conditions conditions `json:"conditions"`
		Kubernetes struct {
			Namespace string `json:"namespace"`
			Claim     string `json:"pvcName"`
			// ClaimGoneAt is set once the PVC has been deleted.
			ClaimGoneAt string `json:"lastPVCRefAt"`
		} `json:"kubernetesStatus"`
	} `json:"status"`
}

// Values of a volume's fields.
const (
	attached = "attached"
	detached = "detached"
	enabled  = "enabled"
	disabled = "disabled"
)

type replica struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Volume        string `json:"volumeName"`
		Node          string `json:"nodeID"`
		Disk          string `json:"diskID"`
		Active        bool   `json:"active"`
		HealthyAt     string `json:"healthyAt"`
		LastHealthyAt string `json:"lastHealthyAt"`
		FailedAt      string `json:"failedAt"`
		// CloneSource is set on a linked clone's replica from Longhorn 1.12.1 on.
		CloneSource string `json:"linkedCloneSrcReplicaName"`
	} `json:"spec"`
}

type engine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Volume string `json:"volumeName"`
		Node   string `json:"nodeID"`
		Active bool   `json:"active"`
	} `json:"spec"`
	Status struct {
		Modes    map[string]string  `json:"replicaModeMap"`
		Rebuilds map[string]rebuild `json:"rebuildStatus"`
	} `json:"status"`
}

type rebuild struct {
	Running  bool  `json:"isRebuilding"`
	Progress int64 `json:"progress"`
}

type instanceManager struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Node       string `json:"nodeID"`
		Type       string `json:"type"`
		DataEngine string `json:"dataEngine"`
	} `json:"spec"`
	Status struct {
		State string `json:"currentState"`
	} `json:"status"`
}

// An attachment has a ticket for each party that wants a volume attached. It is named after the volume.
type attachment struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Tickets map[string]ticket `json:"attachmentTickets"`
	} `json:"spec"`
}

type ticket struct {
	Type string `json:"type"`
	Node string `json:"nodeID"`
}

type backingImage struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeSelector []string `json:"nodeSelector"`
		DiskSelector []string `json:"diskSelector"`
		// Wanted has the UUID of each disk that should have a copy. Longhorn 1.7 introduced it, together
		// with the eviction of backing images.
		Wanted map[string]struct{} `json:"diskFileSpecMap"`
	} `json:"spec"`
	Status struct {
		Files map[string]imageFile `json:"diskFileStatusMap"`
	} `json:"status"`
}

type imageFile struct {
	State string `json:"state"`
}

type setting struct {
	metav1.ObjectMeta `json:"metadata"`
	Value             string `json:"value"`
}

type conditions []condition

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (cs conditions) get(kind string) condition {
	for _, c := range cs {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func (cs conditions) ready() bool       { return cs.get("Ready").Status == "True" }
func (cs conditions) schedulable() bool { return cs.get("Schedulable").Status == "True" }

// settings holds Longhorn's settings by name.
type settings map[string]string

// is reports whether a setting has a value. Some settings are JSON, with a value for each data engine.
func (s settings) is(name, dataEngine, value string) bool {
	var byEngine map[string]string
	if json.Unmarshal([]byte(s[name]), &byEngine) == nil {
		return byEngine[dataEngine] == value
	}
	return s[name] == value
}

// number returns a numeric setting, or byDefault if it is missing or malformed.
func (s settings) number(name string, byDefault int64) int64 {
	if n, err := strconv.ParseInt(s[name], 10, 64); err == nil {
		return n
	}
	return byDefault
}
