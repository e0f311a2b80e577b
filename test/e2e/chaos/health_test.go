package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// checkHealth compares a replica that has been through a fault with one that has just started.
func (r *replica) checkHealth(t *testing.T, fresh *replica, usual goroutines) {
	t.Helper()
	harness.Eventually(t, r.Name+" has the books of a fresh start", func(ctx context.Context) error {
		got, err := r.Books(ctx)
		want, freshErr := fresh.Books(ctx)
		if err = errors.Join(err, freshErr); err != nil {
			return err
		}
		if !strings.Contains(want, " bound=") || !strings.Contains(want, "card ") {
			return fmt.Errorf("the books lack pods or cards:\n%s", want)
		}
		if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")); diff != "" {
			return fmt.Errorf("(-fresh +%s)\n%s", r.Name, diff)
		}
		return nil
	})
	harness.Eventually(t, r.Name+" has leaked no goroutine", func(ctx context.Context) error {
		now, err := r.goroutines(ctx)
		return errors.Join(err, now.beyond(usual))
	})
	// The books leave out the rankings. A stale one leaves a pod waiting, which the
	// auditor sees, or proposes a node that the filters refuse, which takes the full path.
	harness.Eventually(t, r.Name+" has had every proposal approved", func(ctx context.Context) error {
		metrics, err := r.Metrics(ctx)
		if n := metrics.Sum("stencil_decisions_total", "path", "full"); n > 0 {
			t.Errorf("%s has proposed %v nodes that the filters refused", r.Name, n)
		}
		return err
	})
}

// goroutines counts them by the function that they began in.
type goroutines map[string]int

// onDemand are the goroutines of HTTP connections, and those that the event
// recorders start with the first event. There may be a few spare ones of each.
var onDemand = regexp.MustCompile(`net/http|eventBroadcasterImpl|watch\.\(\*Broadcaster\)|wait\.UntilWithContext`)

const spare = 3

// scrapes is where the connections of the test's own scrapes idle, for a minute and a half.
const scrapes = "net/http.(*conn).serve"

func (g goroutines) beyond(usual goroutines) error {
	var errs []error
	for function, n := range g {
		limit := usual[function]
		if onDemand.MatchString(function) {
			limit += spare
		}
		if n > limit && function != scrapes {
			errs = append(errs, fmt.Errorf("%d in %s, and usually %d", n, function, usual[function]))
		}
	}
	return errors.Join(errs...)
}

// stack matches an entry of a goroutine profile: the count, and the outermost function.
var stack = regexp.MustCompile(`(?m)^(\d+) @.*\n(?:#.*\n)*#\t\S+\t(\S+)\+0x.*\n$`)

func (r *replica) goroutines(ctx context.Context) (goroutines, error) {
	text, err := r.profile(ctx, "goroutine?debug=1")
	if err != nil {
		return nil, err
	}
	return goroutinesOf(text)
}

func goroutinesOf(text string) (goroutines, error) {
	counts := goroutines{}
	for _, match := range stack.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1]) // It is digits.
		counts[match[2]] += n
	}
	if len(counts) == 0 {
		return nil, fmt.Errorf("no stack in the profile: %.200s", text)
	}
	return counts, nil
}

var heapAlloc = regexp.MustCompile(`(?m)^# HeapAlloc = (\d+)$`)

// liveHeap returns the bytes that survive two collections, since a sync.Pool survives one.
func (r *replica) liveHeap(ctx context.Context) (int, error) {
	if _, err := r.profile(ctx, "heap?gc=1"); err != nil {
		return 0, err
	}
	text, err := r.profile(ctx, "heap?gc=1&debug=1")
	match := heapAlloc.FindStringSubmatch(text)
	if match == nil {
		return 0, errors.Join(err, errors.New("the profile has no HeapAlloc"))
	}
	return strconv.Atoi(match[1])
}

func (r *replica) profile(ctx context.Context, query string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.pprof.String()+"/debug/pprof/"+query, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}
