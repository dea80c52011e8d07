package terraform

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/boolvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/int32validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/objectvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/window"
)

// withRollSettings adds the attributes policy and overrides. The CRD validates them at apply, but a plan
// never goes through the API server, so the likely mistakes are caught here.
func withRollSettings(own attributes) attributes {
	limit := matches(`^([0-9]{1,9}|(100|[0-9]{1,2})%)$`, "a number from 0, or a percentage from 0% to 100%")
	own["policy"] = optionalObject("The limits and the pace, as in a NodeRoll.", attributes{
		"max_surge":       optionalText("The most machines above a pool's starting size: a number or a percentage.", limit),
		"max_unavailable": optionalText("The most nodes below a pool's starting size: a number or a percentage.", limit),
		"max_parallel":    optionalCount("The most replacements in flight. The default, 0, is no cap."),
		"canary":          optionalCount("How many nodes go first, on their own. The default is 1."),
		"soak":            optionalText("The wait after the canary. The default is 5m.", duration(0)),
		"settle":          optionalText("How long a successor must stay healthy. The default is 30s.", duration(0)),
		"step_timeout":    optionalText("The deadline of each step; for copying, without progress.", duration(time.Millisecond)),
		"windows":         windowsAttribute(),
		"checks":          checksAttribute(),

		"consents":             consentsAttribute(),
		"max_node_age":         optionalText("A node that is older counts as outdated, as with 720h. The default is no limit.", duration(time.Second)),
		"dead_after":           optionalText("How long a node must be NotReady, without a break, to count as dead. The default is 5m.", duration(time.Millisecond)),
		"remote_storage":       optionalSet("CSI drivers, and external Ceph clusters, that keep no data on the nodes.", notEmpty()),
		"deregistration_delay": optionalText("How long load balancers get to let go of a node before it is deleted.", duration(0)),
		"ignore_health_checks": optionalSet("Health checks of the storage system that hold nothing up.", notEmpty()),
		"quorum_check":         optionalText("The check that passes only while etcd has all its members, for rebooting control-plane nodes.", notEmpty()),
		"replicated_claims": optionalObjects("PersistentVolumeClaims on local disks that their application replicates.", attributes{
			"namespace": requiredText("The PersistentVolumeClaims' namespace."),
			"name":      requiredText("A PersistentVolumeClaim's name, in which * stands for anything."),
			"check":     requiredText("The check that shows the application to have all its copies."),
			"delete_stranded": schema.BoolAttribute{
				Required: true, Description: "Your consent to deleting each PersistentVolumeClaim with its machine.", Validators: []validator.Bool{boolvalidator.Equals(true)},
			},
		}),
		"probe": optionalObject("Writes and reads a volume on the first new node.", attributes{
			"storage_class": requiredText("The volume's class."),
			"namespace":     optionalText("The default is default."),
			"image":         optionalText("The default is busybox."),
		}),
	})
	own["overrides"] = optionalObject("Consents to losses that would otherwise block a roll.", attributes{
		"allow_pods":           optionalSet("Pods that may be evicted though they lose data or never return.", matches(`^[^/]+/[^/]+$`, "of the form NAMESPACE/NAME")),
		"accept_data_loss":     optionalSet("Nodes that may be deleted with the copies that cannot be moved. Each entry stands for one machine, and for the volumes that were at risk on it.", notEmpty()),
		"accept_outage":        optionalSet("Nodes that may be rebooted although a volume then stops serving pods on other nodes. It gives up no data.", notEmpty()),
		"delete_emptydir_data": optionalFlag("Lets every pod lose its emptyDir volumes."),
	})
	return own
}

func consentsAttribute() schema.Attribute {
	var risks []string
	for _, risk := range v1alpha1.Risks() {
		risks = append(risks, string(risk))
	}
	return optionalObjects("Workloads whose pods may be evicted although that has a cost.", attributes{
		"namespace": requiredText("The workload's namespace."),
		"workload":  optionalText("KIND/NAME. The default is every workload in the namespace.", matches(`^[^/]+/[^/]+$`, "of the form KIND/NAME")),
		"accept":    requiredSet("The costs that are accepted.", stringvalidator.OneOf(risks...)),
		"volumes":   optionalSet("Limits DataLoss to the volumes of these names. The default is all.", notEmpty()),
	})
}

func windowsAttribute() schema.Attribute {
	sibling := path.MatchRelative().AtParent()
	weeks := optionalSet("Limits days to these of their occurrences in each month.", stringvalidator.OneOf("First", "Second", "Third", "Fourth", "Last"))
	weeks.Validators = append(weeks.Validators, setvalidator.AlsoRequires(sibling.AtName("days")), setvalidator.ConflictsWith(sibling.AtName("days_of_month")))
	const clock = `([01][0-9]|2[0-3]):[0-5][0-9]`
	return optionalObjects("The times at which a replacement may start. The default is any time.", attributes{
		"days":  optionalSet("The days on which the window opens. The default is every day.", stringvalidator.OneOf("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
		"weeks": weeks,
		"days_of_month": schema.SetAttribute{
			Optional: true, ElementType: types.Int32Type, Description: "Limits the window to these dates. -1 is the last day of the month.",
			Validators: []validator.Set{setvalidator.NoNullValues(), setvalidator.ValueInt32sAre(int32validator.Between(-31, 31), int32validator.NoneOf(0))},
		},
		"start": requiredText("When it opens.", matches(`^`+clock+`$`, "a time such as 22:00")),
		"end":   requiredText("When it closes. A time before the start is on the next day.", matches(`^(`+clock+`|24:00)$`, "a time such as 06:00")),
		"time_zone": optionalText("A name such as Europe/Berlin. The default is UTC.", stringRule{"a time zone such as Europe/Berlin", func(zone string) bool {
			return window.Validate([]v1alpha1.Window{{Start: "00:00", End: "24:00", TimeZone: zone}}) == nil
		}}),
	})
}

func checksAttribute() schema.Attribute {
	sibling := path.MatchRelative().AtParent()
	return optionalObjects("Your own conditions, for whatever else keeps copies.", attributes{
		"name": requiredText("The check's name."),
		"when": requiredSet("The moments at which it must hold.",
			stringvalidator.OneOf(string(v1alpha1.BeforeDrain), string(v1alpha1.BeforeDeletion), string(v1alpha1.AfterRecovery))),
		"max_parallel": schema.Int32Attribute{
			Optional: true, Description: "How many nodes may be past the check at once. The default is 1.", Validators: []validator.Int32{int32validator.Between(1, 10000)},
		},
		"objects": optionalObject("Holds if some objects are found, and the expression is true.", attributes{
			"api_version": requiredText("The objects' group and version."),
			"kind":        requiredText("The objects' kind."),
			"namespace":   optionalText("The default is all namespaces."),
			"expression":  requiredText("CEL over the list objects."),
			"selector": optionalObject("A label selector.", attributes{
				"match_labels": optionalMap("Labels that the objects must have."),
				"match_expressions": optionalObjects("Requirements on their labels.", attributes{
					"key":      requiredText("The label."),
					"operator": requiredText("How it is compared.", stringvalidator.OneOf("In", "NotIn", "Exists", "DoesNotExist")),
					"values":   optionalSet("The values for In and NotIn."),
				}),
			}),
		}, objectvalidator.ExactlyOneOf(sibling.AtName("http"), sibling.AtName("job"))),
		"http": optionalObject("Holds if a request gets a 2xx answer.", attributes{
			"url":    requiredText("Where to ask.", matches(`^https?://`, "an http or https URL")),
			"method": optionalText("The default is GET.", stringvalidator.OneOf("GET", "POST")),
		}),
		"job": optionalObject("Holds if a Job succeeds.", attributes{
			"namespace":            requiredText("Where it runs."),
			"image":                requiredText("What it runs."),
			"command":              schema.ListAttribute{Required: true, ElementType: types.StringType, Description: "Its command."},
			"service_account_name": optionalText("Whom it runs as."),
			"env_from_secret":      optionalText("A Secret whose keys become variables."),
		}),
	})
}
