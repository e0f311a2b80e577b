package hami

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var lockedAt = time.Date(2026, 1, 2, 15, 4, 5, 0, time.UTC)

var validLocks = map[string]Lock{
	"2026-01-02T15:04:05Z,team-a,train-0":    {lockedAt, "team-a", "train-0"},
	"2026-01-02T23:04:05+08:00,team-a,a.b.c": {lockedAt, "team-a", "a.b.c"},
	"2026-01-02T15:04:05Z":                   {Time: lockedAt},
}

var malformedLocks = []string{
	"", "yesterday,team-a,train-0", "2026-01-02T15:04:05Z,train-0", "2026-01-02T15:04:05Z,team-a,train-0,uid",
	"2026-01-02T15:04:05Z,,", "2026-01-02T15:04:05Z,team-a,../secrets", "2026-01-02T15:04:05Z,team-a,train-0\n",
}

func TestALockIsReadInBothFormsAndNoOther(t *testing.T) {
	for value, want := range validLocks {
		got, err := ParseLock(value)
		if err != nil || !got.Time.Equal(want.Time) || got.Namespace != want.Namespace || got.Name != want.Name || got.String() != value {
			t.Errorf("%q: got %v, %v", value, got, err)
		}
	}
	for _, value := range malformedLocks {
		if _, err := ParseLock(value); err == nil || !strings.Contains(err.Error(), strconv.Quote(value)) {
			t.Errorf("%q: got %v, want an error that quotes it", value, err)
		}
	}
}

func FuzzParseLock(f *testing.F) {
	for value := range validLocks {
		f.Add(value)
	}
	for _, value := range malformedLocks {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		lock, err := ParseLock(value)
		if err != nil {
			if strings.ContainsAny(err.Error(), "\n\x1b") {
				t.Fatalf("the error is not one plain line: %q", err)
			}
			return
		}
		again, err := ParseLock(lock.String())
		if err != nil || again.Time.Unix() != lock.Time.Unix() || again.Namespace != lock.Namespace || again.Name != lock.Name {
			t.Fatalf("%q is written as %q, which reads as %v, %v", value, lock, again, err)
		}
	})
}

func TestAnOwnerCountsOnlyForTheLockThatItWasWrittenWith(t *testing.T) {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "u1", ResourceVersion: "7"}}
	var node v1.Node
	if err := json.Unmarshal(LockPatch("3", Lock{lockedAt, "team-a", "train-0"}, pod), &node); err != nil {
		t.Fatal(err)
	}
	if got := LockOwner(node.Annotations); got != "u1" || node.ResourceVersion != "3" {
		t.Errorf("the patch names the owner %q, on version %q", got, node.ResourceVersion)
	}
	node.Annotations[LockAnnotation] = "2026-01-02T15:04:06Z,team-a,train-0"
	if got := LockOwner(node.Annotations); got != "" {
		t.Errorf("someone else's lock has the owner %q", got)
	}
	delete(node.Annotations, LockAnnotation)
	if got := LockOwner(node.Annotations); got != "" {
		t.Errorf("a released lock has the owner %q", got)
	}
}
