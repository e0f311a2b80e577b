package workload

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func podOfSeries(namespace, prefix string) *Pod {
	return &Pod{Object: &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: prefix}}}
}

func (all runs) note(p *Pod, ended int, took time.Duration) {
	all.add(p.Object.Namespace, runKeyOf(p, p.Seat), run{time.Unix(int64(ended), 0), took})
}

func TestOnlyTheLatestRunsCountInWhateverOrderTheyAreSeen(t *testing.T) {
	all, p := runs{}, podOfSeries("team", "train-")
	for ended := 20; ended > 0; ended-- {
		all.note(p, ended, time.Duration(ended)*time.Minute)
	}
	if got := all.usual(p); got != 18*time.Minute {
		t.Errorf("got %s, want the median of the last five", got)
	}
}

func TestANamespaceWithTooManySeriesForgetsItsOwnStalest(t *testing.T) {
	all, quiet := runs{}, podOfSeries("quiet", "0")
	all.note(quiet, 0, time.Hour)
	for i := range seriesPerNamespace + 1 {
		all.note(podOfSeries("busy", fmt.Sprint(i)), i+1, time.Minute)
	}
	if stalest, next := all.usual(podOfSeries("busy", "0")), all.usual(podOfSeries("busy", "1")); stalest != 0 || next != time.Minute {
		t.Errorf("the two stalest series take %s and %s, want only the first forgotten", stalest, next)
	}
	if got := all.usual(quiet); got != time.Hour {
		t.Errorf("the other namespace's series takes %s", got)
	}
}
