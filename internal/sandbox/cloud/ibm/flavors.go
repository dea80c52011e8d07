package ibm

import (
	"fmt"
	"net/http"
)

// flavors are the common balanced, compute and memory ones, which every zone has.
func flavors() []string {
	var names []string
	for _, family := range []struct {
		name   string
		memory int
	}{{"bx2", 4}, {"cx2", 2}, {"mx2", 8}, {"bx3d", 5}} {
		for _, cores := range []int{2, 4, 8, 16, 32, 48} {
			names = append(names, fmt.Sprintf("%s.%dx%d", family.name, cores, cores*family.memory))
		}
	}
	return names
}

func getFlavors(w http.ResponseWriter, r *http.Request) error {
	if query := r.URL.Query(); query.Get("zone") == "" || query.Get("provider") != "vpc-gen2" {
		return badRequest("A zone and the provider vpc-gen2 are required.")
	}
	var all []map[string]string
	for _, name := range flavors() {
		all = append(all, map[string]string{"name": name})
	}
	writeJSON(w, http.StatusOK, all)
	return nil
}
