// Package v1alpha1 holds replank's custom resources. All of them are cluster-scoped, and are validated by
// their schema alone, without a webhook.
//
// +kubebuilder:object:generate=true
// +groupName=replank.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API's group and version.
const (
	Group   = "replank.dev"
	Version = "v1alpha1"
)

// GroupVersion returns the API's group and version.
func GroupVersion() schema.GroupVersion {
	return schema.GroupVersion{Group: Group, Version: Version}
}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion(), &NodeRoll{}, &NodeRollList{}, &NodeReplacement{}, &NodeReplacementList{},
		&NodeHold{}, &NodeHoldList{},
		&WorkerPool{}, &WorkerPoolList{}, &ClusterAddon{}, &ClusterAddonList{}, &ZFSPool{}, &ZFSPoolList{})
	metav1.AddToGroupVersion(scheme, GroupVersion())
	return nil
}
