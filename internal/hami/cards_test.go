package hami

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func registered(value string) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{RegisterAnnotation: value, CordonAnnotation: " b, x"}}}
}

const (
	jsonForm = `[{"id":"b","index":1,"count":10,"devmem":200,"devcore":100,"type":"NVIDIA A10","numa":1,"mode":"mig","future":1},
		{"id":"a","count":10,"devmem":100,"devcore":100,"type":"NVIDIA A10","health":true}]`
	oldForm = "a,10,100,100,NVIDIA A10,0,true:b,10,200,100,NVIDIA A10,1,false,1,mig:"
)

func TestBothFormsOfTheRegisterGiveTheSameCards(t *testing.T) {
	want := []Card{
		{ID: "a", Type: "NVIDIA A10", Mode: "hami-core", Slots: 10, Memory: 100, Cores: 100, Healthy: true},
		{ID: "b", Type: "NVIDIA A10", Mode: ModeMIG, Index: 1, NUMA: 1, Slots: 10, Memory: 200, Cores: 100, Cordoned: true},
	}
	for _, value := range []string{jsonForm, oldForm, " " + jsonForm + "\n"} {
		got, err := CardsOf(registered(value))
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%s: error %v, cards (-want +got):\n%s", value, err, diff)
		}
	}
}

func TestARegisterWithoutCardsIsNotTheSameAsNone(t *testing.T) {
	if cards, err := CardsOf(&v1.Node{}); cards != nil || err != nil {
		t.Errorf("no annotation: got %v, %v", cards, err)
	}
	for _, value := range []string{"", "[]"} {
		if cards, err := CardsOf(registered(value)); cards == nil || len(cards) > 0 || err != nil {
			t.Errorf("%q: got %v, %v", value, cards, err)
		}
	}
}

func TestAMalformedRegisterIsQuoted(t *testing.T) {
	for value, want := range map[string]string{
		`[{"id":"a"`:                   "unexpected end",
		`[{"id":"a","devmem":"24Gi"}]`: "devmem",
		`[{"id":"a","devmem":-1}]`:     "card 1 has an amount outside",
		`[{"id":"a"},{"id":"a"}]`:      "card 2 has the ID of an earlier one",
		`[{"id":"a;b"}]`:               "no usable ID",
		`[null]`:                       "no usable ID",
		"a,10,100:":                    "7 or 9 fields",
		"a,ten,100,100,A10,0,true:":    `"ten" is not a whole number`,
		"a,10,100,100,A10,0,\x1b[2J:":  `"\x1b[2J" is neither true nor false`,
	} {
		_, err := CardsOf(registered(value))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), strconv.Quote(value)) {
			t.Errorf("%q: got %v, want it quoted, and %q", value, err, want)
		}
	}
	if _, err := CardsOf(registered(strings.Repeat("a,1,1,1,t,0,true:", 1000))); err == nil || len(err.Error()) > 1000 {
		t.Errorf("1,000 cards: got %v, want a short error", err)
	}
}

func FuzzCardsOf(f *testing.F) {
	f.Add(jsonForm)
	f.Add(oldForm)
	f.Fuzz(func(t *testing.T, value string) {
		cards, err := CardsOf(registered(value))
		if (cards == nil) == (err == nil) {
			t.Fatalf("got %v and %v", cards, err)
		}
		// Any card that is accepted must come back from a pod's annotation.
		r := &Request{Containers: []Container{{Cards: 1}}}
		for _, c := range cards {
			want := Assignment{{{Card: c.ID, Memory: c.Memory, Cores: c.Cores}}}
			if got, err := r.parseAssignment(want.String()); err != nil || !cmp.Equal(want, got) {
				t.Fatalf("%v came back as %v, %v", want, got, err)
			}
		}
	})
}
