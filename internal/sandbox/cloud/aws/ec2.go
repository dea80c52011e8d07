package aws

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/replank/replank/internal/sandbox/fleet"
)

const instancePage = 5

// A launchTemplate's first version is its default. Each is named NAME:NUMBER.
type launchTemplate struct {
	id, name string
	versions []fleet.Template
}

func (e *Emulator) addTemplate(name string, versions ...fleet.Template) *launchTemplate {
	for i := range versions {
		versions[i].Name = fmt.Sprintf("%s:%d", name, i+1)
	}
	t := &launchTemplate{id: fmt.Sprintf("lt-05a17db0c%08x", len(e.templates)+1), name: name, versions: versions}
	e.templates = append(e.templates, t)
	return t
}

// findTemplate returns a template with no versions if none matches.
func (e *Emulator) findTemplate(id, name string) *launchTemplate {
	for _, t := range e.templates {
		if t.id == id || t.name == name {
			return t
		}
	}
	return &launchTemplate{}
}

func (t *launchTemplate) find(version string) (fleet.Template, bool) {
	n, _ := strconv.Atoi(version)
	switch version {
	case "$Default":
		n = 1
	case "$Latest":
		n = len(t.versions)
	}
	if n < 1 || n > len(t.versions) {
		return fleet.Template{}, false
	}
	return t.versions[n-1], true
}

func (e *Emulator) describeTemplateVersions(query url.Values) (any, error) {
	t := e.findTemplate(query.Get("LaunchTemplateId"), query.Get("LaunchTemplateName"))
	asked := query.Get("LaunchTemplateVersion.1")
	found, ok := t.find(asked)
	switch {
	case t.id == "":
		return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateName.NotFoundException", "The specified launch template does not exist.")
	case !ok:
		return nil, refusal(http.StatusBadRequest, "InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s.", asked)
	}
	_, number, _ := strings.Cut(found.Name, ":")
	type item struct {
		ID           string `xml:"launchTemplateId"`
		Name         string `xml:"launchTemplateName"`
		Number       string `xml:"versionNumber"`
		Image        string `xml:"launchTemplateData>imageId,omitempty"`
		InstanceType string `xml:"launchTemplateData>instanceType,omitempty"`
	}
	return struct {
		Item item `xml:"launchTemplateVersionSet>item"`
	}{item{t.id, t.name, number, found.Image, found.MachineType}}, nil
}

type deviceXML struct {
	Name   string `xml:"deviceName"`
	Volume string `xml:"ebs>volumeId"`
	Status string `xml:"ebs>status"`
	Delete bool   `xml:"ebs>deleteOnTermination"`
}

type ec2Instance struct {
	ID         string      `xml:"instanceId"`
	Address    string      `xml:"privateIpAddress,omitempty"`
	Lifecycle  string      `xml:"instanceLifecycle,omitempty"`
	State      string      `xml:"instanceState>name"`
	RootDevice string      `xml:"rootDeviceName"`
	Devices    []deviceXML `xml:"blockDeviceMapping>item"`
}

type reservation struct {
	Instance ec2Instance `xml:"instancesSet>item"`
}

func reservationOf(m fleet.Machine) reservation {
	i := ec2Instance{ID: m.ID, RootDevice: "/dev/xvda"}
	i.State = map[fleet.State]string{
		fleet.Provisioning: "pending", fleet.Running: "running", fleet.Rebooting: "running",
		fleet.Dead: "stopped", fleet.Deleting: "shutting-down", fleet.Deleted: "terminated",
	}[m.State]
	if m.Template.Spot {
		i.Lifecycle = "spot"
	}
	if m.State == fleet.Deleted {
		return reservation{i}
	}
	i.Address = m.Address.String()
	for n, d := range append([]fleet.Disk{{ID: "vol-" + m.ID[2:]}}, m.Disks...) {
		i.Devices = append(i.Devices, deviceXML{"/dev/xvd" + string(rune('a'+n)), d.ID, "attached", !d.Kept})
	}
	return reservation{i}
}

// describeInstances takes one id, a filter of ids, or the tag that a group puts on its instances.
func (e *Emulator) describeInstances(query url.Values) (any, error) {
	var all []reservation
	switch id, filter := query.Get("InstanceId.1"), query.Get("Filter.1.Name"); {
	case id != "":
		m, ok := e.fleet.ByID(id)
		if !ok {
			return nil, refusal(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		all = append(all, reservationOf(m))
	case filter == "instance-id":
		for i := 1; query.Has(fmt.Sprint("Filter.1.Value.", i)); i++ {
			if m, ok := e.fleet.ByID(query.Get(fmt.Sprint("Filter.1.Value.", i))); ok {
				all = append(all, reservationOf(m))
			}
		}
	case filter == "tag:aws:autoscaling:groupName":
		for _, m := range e.wire.Listed(e.fleet) {
			if g := e.groupOf(m.Pool); g != nil && g.name == query.Get("Filter.1.Value.1") {
				all = append(all, reservationOf(m))
			}
		}
	default:
		return nil, refusal(http.StatusBadRequest, "InvalidParameterValue", "The filter '%s' is invalid", filter)
	}
	page, next, err := paginate(all, query.Get("NextToken"), instancePage)
	return struct {
		Reservations []reservation `xml:"reservationSet>item"`
		Next         string        `xml:"nextToken,omitempty"`
	}{page, next}, err
}

// The region has every instance type whose name is well formed.
var instanceTypePattern = regexp.MustCompile(`^[a-z]+\d[a-z0-9-]*\.(nano|micro|small|medium|large|\d*xlarge|metal)$`)

func describeOfferings(query url.Values) (any, error) {
	if filter := query.Get("Filter.1.Name"); filter != "instance-type" {
		return nil, refusal(http.StatusBadRequest, "InvalidParameterValue", "The filter '%s' is invalid", filter)
	}
	type offering struct {
		Type     string `xml:"instanceType"`
		Location string `xml:"location"`
	}
	var reply struct {
		Offerings []offering `xml:"instanceTypeOfferingSet>item"`
	}
	if name := query.Get("Filter.1.Value.1"); instanceTypePattern.MatchString(name) {
		reply.Offerings = []offering{{name, Region}}
	}
	return reply, nil
}
