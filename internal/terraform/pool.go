package terraform

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/replank/replank/api/v1alpha1"
)

// poolOwner marks a WorkerPool that an apply has stored.
const poolOwner = "worker_pool"

// poolResource is one WorkerPool.
type poolResource struct{ configured }

type poolModel struct {
	Name string `tfsdk:"name"`
	poolSpecModel
	Timeouts *poolTimeouts `tfsdk:"timeouts"`

	ID          types.String `tfsdk:"id"`
	CurrentPool types.String `tfsdk:"current_pool"`
	Ready       types.Bool   `tfsdk:"ready"`
}

type poolSpecModel struct {
	Pool           *string           `tfsdk:"pool" json:"pool,omitempty"`
	Cloud          *string           `tfsdk:"cloud" json:"provider,omitempty"`
	NodeSelector   map[string]string `tfsdk:"node_selector" json:"nodeSelector,omitempty"`
	Like           *string           `tfsdk:"like" json:"like,omitempty"`
	Size           *int32            `tfsdk:"size" json:"size,omitempty"`
	Autoscaled     *bool             `tfsdk:"autoscaled" json:"autoscaled,omitempty"`
	Version        *string           `tfsdk:"version" json:"version,omitempty"`
	Image          *string           `tfsdk:"image" json:"image,omitempty"`
	Template       *string           `tfsdk:"template" json:"template,omitempty"`
	MachineType    *string           `tfsdk:"machine_type" json:"machineType,omitempty"`
	Capacity       *string           `tfsdk:"capacity" json:"capacity,omitempty"`
	MaxPrice       *string           `tfsdk:"max_price" json:"maxPrice,omitempty"`
	Labels         map[string]string `tfsdk:"labels" json:"labels,omitempty"`
	Taints         []taintModel      `tfsdk:"taints" json:"taints,omitempty"`
	Reboot         *rebootModel      `tfsdk:"reboot" json:"reboot,omitempty"`
	Outdated       *string           `tfsdk:"outdated" json:"outdated,omitempty"`
	KeepName       *bool             `tfsdk:"keep_name" json:"keepName,omitempty"`
	Parallel       *bool             `tfsdk:"parallel" json:"parallel,omitempty"`
	DeletionPolicy *string           `tfsdk:"deletion_policy" json:"deletionPolicy,omitempty"`
	Retries        *int32            `tfsdk:"retries" json:"retries,omitempty"`
	rollSettings
}

type taintModel struct {
	Key    string  `tfsdk:"key" json:"key"`
	Value  *string `tfsdk:"value" json:"value,omitempty"`
	Effect string  `tfsdk:"effect" json:"effect"`
}

type rebootModel struct {
	Period    *string `tfsdk:"period" json:"period,omitempty"`
	Image     *string `tfsdk:"image" json:"image,omitempty"`
	Namespace *string `tfsdk:"namespace" json:"namespace,omitempty"`
}

type poolTimeouts struct {
	Create *string `tfsdk:"create"`
	Update *string `tfsdk:"update"`
	Delete *string `tfsdk:"delete"`
}

func (*poolResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_worker_pool"
}

func (*poolResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	fixed := func(attribute schema.StringAttribute) schema.Attribute {
		attribute.PlanModifiers = []planmodifier.String{stringplanmodifier.RequiresReplace()}
		return attribute
	}
	const whenSelectorComesOrGoes = "A cloud's pool cannot become a node selector, nor the reverse."
	selector := optionalMap("Makes this a pool of an imported cluster: the nodes that have these labels.")
	selector.PlanModifiers = []planmodifier.Map{mapplanmodifier.RequiresReplaceIf(
		func(_ context.Context, req planmodifier.MapRequest, resp *mapplanmodifier.RequiresReplaceIfFuncResponse) {
			resp.RequiresReplace = req.StateValue.IsNull() != req.PlanValue.IsNull()
		}, whenSelectorComesOrGoes, whenSelectorComesOrGoes)}
	const pauses = "Pauses the work after this long. By default only each step of a roll has a deadline."
	resp.Schema = schema.Schema{
		Description: "Declares one pool of machines, as a WorkerPool. An argument that is left out keeps the live pool's value.",
		Attributes: withRollSettings(attributes{
			"name":          fixed(requiredText("The WorkerPool's name.")),
			"pool":          optionalText("The cloud's name for the pool. The default is name. Another pool makes a new resource.", notEmpty()),
			"cloud":         optionalText("The cloud API that the cluster must be on."),
			"node_selector": selector,
			"like":          optionalText("The pool from which a new one takes what is not declared."),
			"size":          optionalCount("The number of machines in all zones together."),
			"autoscaled":    optionalFlag("Leaves the size to an autoscaler."),
			"version":       optionalText("The Kubernetes version."),
			"image":         optionalText("The operating system or machine image."),
			"template":      optionalText("The launch or instance template."),
			"machine_type":  optionalText("The cloud's name for the size of a machine."),
			"capacity":      optionalCapacity("OnDemand or Spot."),
			"max_price":     optionalText("The most to pay for an hour of a spot machine."),
			"labels":        optionalMap("Labels that are kept on every node."),
			"taints": optionalObjects("Taints that are kept on every node.", attributes{
				"key":    requiredText("The taint's key."),
				"value":  optionalText("Its value."),
				"effect": requiredText("Its effect.", stringvalidator.OneOf("NoSchedule", "PreferNoSchedule", "NoExecute")),
			}),
			"reboot": optionalObject("Has the operator reboot the nodes that ask for it. It needs node_selector.", attributes{
				"period":    optionalText("How often the nodes are asked while a window is open. The default is 1h.", duration(10*time.Second)),
				"image":     optionalText("It must have sh and nsenter. The default is busybox."),
				"namespace": optionalText("Where the pods run. The default is kube-system."),
			}),
			"outdated": optionalText("What becomes of machines that fall behind an unchanged declaration: Report, the default, Roll, or Migrate, which also takes a newer image that needs a new pool.",
				stringvalidator.OneOf(string(v1alpha1.OutdatedReport), string(v1alpha1.OutdatedRoll), string(v1alpha1.OutdatedMigrate))),
			"deletion_policy": optionalText("What a destroy does to the pool: Retain, the default, or Delete.",
				stringvalidator.OneOf(string(v1alpha1.PoolRetain), string(v1alpha1.PoolDelete))),
			"keep_name": optionalFlag("Whether a migration ends under the declared name, by way of a temporary pool. By default only one to a newer image does."),
			"parallel":  optionalFlag("Lets the pool's rolls run alongside those of other WorkerPools."),
			"retries":   optionalCount("Raise it to resume a halted roll, to start anew one that was aborted, or to replace the outdated machines once."),

			"id":           schema.StringAttribute{Computed: true, Description: "The same as name.", PlanModifiers: []planmodifier.String{stringplanmodifier.UseStateForUnknown()}},
			"current_pool": schema.StringAttribute{Computed: true, Description: "The cloud's name for the pool at present. A migration changes it, unless it keeps the name."},
			"ready":        schema.BoolAttribute{Computed: true, Description: "Whether the pool is as declared. If not, the next apply sees to it."},
		}),
		Blocks: timeoutsBlock(map[string]string{"create": pauses, "update": pauses, "delete": pauses}),
	}
}

func (*poolResource) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	if problems := validation.IsDNS1123Subdomain(req.ID); len(problems) > 0 {
		resp.Diagnostics.AddError("Malformed import id", fmt.Sprintf("%q is not the name of a WorkerPool.", req.ID))
		return
	}
	resource.ImportStatePassthroughID(ctx, path.Root("name"), req, resp)
}

func (m poolModel) timeouts() poolTimeouts { return ptr.Deref(m.Timeouts, poolTimeouts{}) }

func (m poolModel) declaredPool() string { return cmp.Or(ptr.Deref(m.Pool, ""), m.Name) }

// keepPoolField keeps the stored spec.pool if it means the same pool as the declared one. The API does not
// allow the field to be added or removed.
func keepPoolField(declared, live *v1alpha1.WorkerPool) {
	if live != nil && declared.Spec.NodeSelector == nil && live.DeclaredPool() == declared.DeclaredPool() {
		declared.Spec.Pool = live.Spec.Pool
	}
}

func (m poolModel) declaration() (*v1alpha1.WorkerPool, error) {
	spec, err := convert[v1alpha1.WorkerPoolSpec](m.poolSpecModel)
	return &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: m.Name, Annotations: map[string]string{v1alpha1.TerraformAnnotation: poolOwner}}, Spec: spec}, err
}
