package azure

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/replank/replank/internal/sandbox/cloud"
)

const (
	catalogID   = "/subscriptions/" + Subscription + "/providers/Microsoft.Compute"
	marketplace = catalogID + "/locations/" + location + "/publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}/versions"
)

// listSKUs has the common general-purpose, memory and compute sizes, and one SKU
// that is no VM size.
func listSKUs(w http.ResponseWriter, _ *http.Request) error {
	all := []map[string]string{{"resourceType": "disks", "name": "Premium_LRS"}}
	for _, family := range []string{"D", "E", "F"} {
		for _, cores := range []int{2, 4, 8, 16, 32, 48, 64, 96} {
			for _, series := range []string{"s_v2", "s_v3", "s_v4", "s_v5", "ds_v5", "as_v5", "ads_v5", "s_v6", "ds_v6", "as_v6"} {
				all = append(all, map[string]string{"resourceType": "virtualMachines", "name": fmt.Sprint("Standard_", family, cores, series)})
			}
		}
	}
	return reply(w, http.StatusOK, map[string]any{"value": all})
}

// imageVersions returns those of the marketplace image that a request names.
func imageVersions(r *http.Request) []map[string]string {
	if !strings.EqualFold(r.PathValue("publisher")+":"+r.PathValue("offer")+":"+r.PathValue("sku")+":", imageStem) {
		return nil
	}
	var versions []map[string]string
	for _, image := range []string{oldImage, Image, NextImage} {
		versions = append(versions, map[string]string{"name": parseImage(image).Version, "location": location})
	}
	return versions
}

func noImage() error {
	return refusal(http.StatusNotFound, "NotFound", "Artifact: VMImage was not found.")
}

func listImageVersions(w http.ResponseWriter, r *http.Request) error {
	if versions := imageVersions(r); versions != nil {
		return reply(w, http.StatusOK, versions)
	}
	return noImage()
}

func getImageVersion(w http.ResponseWriter, r *http.Request) error {
	for _, version := range imageVersions(r) {
		if version["name"] == r.PathValue("version") {
			return reply(w, http.StatusOK, version)
		}
	}
	return noImage()
}

// getCustomImage finds every image in the cluster's resource group, as putSet does.
func getCustomImage(w http.ResponseWriter, r *http.Request) error {
	return reply(w, http.StatusOK, map[string]string{"id": r.URL.Path})
}

func getPoolVersions(w http.ResponseWriter, r *http.Request) error {
	versions := []map[string]string{{"kubernetesVersion": cloud.OldVersion}, {"kubernetesVersion": cloud.Version}}
	return reply(w, http.StatusOK, resource[map[string]any]{r.URL.Path, "default", map[string]any{"agentPoolVersions": versions}})
}
