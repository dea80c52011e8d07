package cluster

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

// An Out is an occasion on which the monitors marked an OSD out, because it had been down for too long.
type Out struct {
	// OSD is a name such as "osd.3".
	OSD string
	At  time.Time
}

var markedOut = regexp.MustCompile(`(?m)^(\S+) .* Marking (osd\.\d+) out \(has been down`)

// MarkedOut reads the cluster's log. A poll of the OSD map could miss an OSD that came back soon after.
func (c *Cluster) MarkedOut() ([]Out, error) {
	log, err := os.ReadFile(c.path("cluster.log"))
	if err != nil {
		return nil, err
	}
	var outs []Out
	for _, match := range markedOut.FindAllSubmatch(log, -1) {
		at, err := time.Parse("2006-01-02T15:04:05-0700", string(match[1]))
		if err != nil {
			return nil, fmt.Errorf("read Ceph's cluster log: %w", err)
		}
		// Every monitor writes each entry.
		out := Out{OSD: string(match[2]), At: at}
		if !slices.ContainsFunc(outs, func(other Out) bool { return other.OSD == out.OSD && other.At.Equal(at) }) {
			outs = append(outs, out)
		}
	}
	return outs, nil
}
