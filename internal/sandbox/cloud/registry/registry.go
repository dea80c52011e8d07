// Package registry lists the cloud emulators.
package registry

import (
	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/cloud/aws"
	"github.com/replank/replank/internal/sandbox/cloud/azure"
	"github.com/replank/replank/internal/sandbox/cloud/capi"
	"github.com/replank/replank/internal/sandbox/cloud/google"
	"github.com/replank/replank/internal/sandbox/cloud/ibm"
	"github.com/replank/replank/internal/sandbox/cloud/karpenter"
	"github.com/replank/replank/internal/sandbox/cloud/none"
)

// Clouds returns every emulator, by its name for `up --cloud`.
func Clouds() map[string]cloud.Factory {
	return map[string]cloud.Factory{
		none.Name:      none.Start,
		karpenter.Name: karpenter.Start,
		"aks":          azure.AKS.Start,
		"capi":         capi.Start,
		"vmss":         azure.Uniform.Start,
		"vmss-flex":    azure.Flexible.Start,
		"ibm":          ibm.Start,
		"mig":          google.StartMIG,
		"gke":          google.StartGKE,
		"asg":          aws.StartASG,
		"eks":          aws.StartEKS,
	}
}
