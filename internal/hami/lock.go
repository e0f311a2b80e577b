package hami

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
)

// LockAnnotation, on a node, names the one pod that is between its bind and
// its allocation. The device plugin gives that pod's cards to whichever pod
// the kubelet admits next, and then removes the annotation.
const LockAnnotation = "hami.io/mutex.lock"

// maxQuotedLock is longer than any valid lock, and short enough for an event.
const maxQuotedLock = 400

// Lock is the value of LockAnnotation.
type Lock struct {
	Time time.Time
	// Namespace and Name are empty in the legacy form, which is the time alone.
	Namespace, Name string
}

// ParseLock reads "<RFC 3339 time>,<namespace>,<pod>" or the legacy form. The error quotes the value.
func ParseLock(value string) (Lock, error) {
	malformed := func(why string) (Lock, error) {
		return Lock{}, fmt.Errorf("annotation %s is %.*q: %s", LockAnnotation, maxQuotedLock, value, why)
	}
	fields := strings.SplitN(value, ",", 4)
	if len(fields) != 1 && len(fields) != 3 {
		return malformed("want <time>,<namespace>,<pod>")
	}
	taken, err := time.Parse(time.RFC3339, fields[0])
	if err != nil {
		return malformed("it does not start with an RFC 3339 time")
	}
	if len(fields) == 1 {
		return Lock{Time: taken}, nil
	}
	if len(validation.IsDNS1123Label(fields[1])) > 0 || len(validation.IsDNS1123Subdomain(fields[2])) > 0 {
		return malformed("no pod can have that namespace and name")
	}
	return Lock{Time: taken, Namespace: fields[1], Name: fields[2]}, nil
}

// String returns the annotation's value, with the time in whole seconds.
func (l Lock) String() string {
	taken := l.Time.Format(time.RFC3339)
	if l.Name == "" {
		return taken
	}
	return taken + "," + l.Namespace + "," + l.Name
}
