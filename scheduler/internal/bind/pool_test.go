package bind

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

var pod = &v1.Pod{
	TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
	ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web", UID: "1"},
}

// reply is what becomes of one Binding.
type reply struct {
	lands bool
	// code is 0 if the reply is lost.
	code int
	// retryAfter, in seconds, comes in a header and with a body of plain text.
	retryAfter string
	// cause makes it the API server's report of an error from storage, in place of code.
	cause string
}

const etcdLost = "rpc error: code = Unavailable desc = error reading from server"

func (r reply) response() (*http.Response, error) {
	switch {
	case r.cause != "":
		conflict := apierrors.NewConflict(v1.Resource("pods/binding"), pod.Name, errors.New(r.cause)).ErrStatus
		conflict.APIVersion, conflict.Kind = "v1", "Status"
		return respond(http.StatusConflict, &conflict)
	case r.code == 0:
		return nil, errors.New("connection lost")
	case r.retryAfter != "":
		return &http.Response{StatusCode: r.code, Header: http.Header{"Retry-After": {r.retryAfter}, "Content-Type": {"text/plain"}}, Body: http.NoBody}, nil
	}
	return status(r.code)
}

// server answers Bindings from a script, and then as the API server would.
type server struct {
	mu     sync.Mutex
	script []reply
	node   string
	posts  int
	// hold, if set, keeps each Binding open until it is closed.
	hold chan struct{}
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.hold != nil {
		<-s.hold
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.Method == http.MethodGet {
		live := pod.DeepCopy()
		live.Spec.NodeName = s.node
		return respond(http.StatusOK, live)
	}
	s.posts++
	r := reply{lands: true, code: http.StatusCreated}
	if len(s.script) > 0 {
		r, s.script = s.script[0], s.script[1:]
	} else if s.node != "" {
		r = reply{cause: "the pod is already assigned"}
	}
	if r.lands {
		s.node = "n1"
	}
	return r.response()
}

func respond[T any](code int, body *T) (*http.Response, error) {
	data, err := json.Marshal(body)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(data))}, err
}

func (s *server) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.posts
}

// start runs a pool of two until the test ends.
func start(t *testing.T, s *server, deadline func() time.Time) (pool *Pool, outcomes chan error, room chan struct{}) {
	return startUntil(t.Context(), t, s, deadline)
}

func startUntil(ctx context.Context, t *testing.T, s *server, deadline func() time.Time) (pool *Pool, outcomes chan error, room chan struct{}) {
	outcomes, room = make(chan error, 8), make(chan struct{}, 8)
	pool = NewPool(Options{
		Client:  kubernetes.NewForConfigOrDie(&rest.Config{Transport: s, QPS: -1}),
		Lease:   fence.Guard{Clock: clock.RealClock{}, Deadline: deadline},
		Metrics: metrics.New(nil),
		Size:    2,
		Done:    func(_ decision.Bind, err error) { outcomes <- err },
		HasRoom: func() { room <- struct{}{} },
	})
	var running sync.WaitGroup
	running.Go(func() { pool.Run(ctx) })
	t.Cleanup(func() { pool.Close(); running.Wait() })
	return pool, outcomes, room
}

func TestRoomIsGivenBackOnlyIfThePodIsSurelyNotBound(t *testing.T) {
	tests := map[string]struct {
		script    []reply
		boundTo   string
		wantBound bool
		wantPosts int
	}{
		"a Binding is one write":                                 {wantBound: true, wantPosts: 1},
		"a refusal is final":                                     {script: []reply{{code: http.StatusForbidden}}, wantPosts: 1},
		"a pod that is gone is not tried again":                  {script: []reply{{code: http.StatusNotFound}}, wantPosts: 1},
		"a lost request is sent again":                           {script: []reply{{}}, wantBound: true, wantPosts: 2},
		"a lost reply is found out by a read":                    {script: []reply{{lands: true}}, wantBound: true, wantPosts: 1},
		"a timeout may have landed":                              {script: []reply{{lands: true, code: http.StatusGatewayTimeout}}, wantBound: true, wantPosts: 1},
		"a server error may follow the write":                    {script: []reply{{lands: true, code: http.StatusInternalServerError}}, wantBound: true, wantPosts: 1},
		"a server error without a write is a failure":            {script: []reply{{code: http.StatusInternalServerError}}, wantPosts: 1},
		"too many requests is no failure":                        {script: []reply{{code: http.StatusTooManyRequests}}, wantBound: true, wantPosts: 2},
		"an answer that asks for a retry may have landed":        {script: []reply{{lands: true, code: http.StatusGatewayTimeout, retryAfter: "1"}}, wantBound: true, wantPosts: 1},
		"another scheduler's binding is not ours":                {script: []reply{{}}, boundTo: "n2", wantPosts: 1},
		"nor if the API server says so":                          {boundTo: "n2", wantPosts: 1},
		"a conflict that hides an error of etcd may have landed": {script: []reply{{lands: true, cause: etcdLost}}, wantBound: true, wantPosts: 1},
		"or may yet, so it is sent again":                        {script: []reply{{cause: etcdLost}, {cause: etcdLost}}, wantBound: true, wantPosts: 3},
		"a pod too large for etcd is not":                        {script: []reply{{cause: "etcdserver: request is too large"}}, wantPosts: 1},
		"a proxy's error may come before the write":              {script: []reply{{code: http.StatusBadGateway}}, wantBound: true, wantPosts: 2},
		"whatever its code":                                      {script: []reply{{code: http.StatusInternalServerError, retryAfter: "1"}}, wantBound: true, wantPosts: 2},
		"a refusal says nothing of an earlier try":               {script: []reply{{}, {code: http.StatusForbidden}}, wantBound: true, wantPosts: 3},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{script: test.script, node: test.boundTo}
				pool, outcomes, _ := start(t, s, nil)
				pool.Bind(t.Context(), decision.Bind{Pod: pod, Node: "n1"})
				if err := <-outcomes; (err == nil) != test.wantBound || s.count() != test.wantPosts {
					t.Errorf("got %v after %d posts, want bound = %t after %d", err, s.count(), test.wantBound, test.wantPosts)
				}
			})
		})
	}
}

func TestRefusalsAfterALostRequestCountOnceItCannotLand(t *testing.T) {
	for name, landsLate := range map[string]bool{"it lands": true, "it never does": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &server{script: append([]reply{{}}, slices.Repeat([]reply{{code: http.StatusForbidden}}, 100)...)}
				pool, outcomes, _ := start(t, s, nil)
				pool.Bind(t.Context(), decision.Bind{Pod: pod, Node: "n1"})
				time.Sleep(landingTime)
				if len(outcomes) > 0 {
					t.Fatalf("it gave up early: %v", <-outcomes)
				}
				if landsLate {
					s.mu.Lock()
					s.node = "n1"
					s.mu.Unlock()
				}
				if err := <-outcomes; (err == nil) != landsLate {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestAThrottledBindingWaitsAsLongAsItIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{script: []reply{{code: http.StatusTooManyRequests, retryAfter: "32"}}}
		pool, outcomes, _ := start(t, s, func() time.Time { return time.Now().Add(10 * time.Second) })
		began := time.Now()
		pool.Bind(t.Context(), decision.Bind{Pod: pod, Node: "n1"})
		if err := <-outcomes; err != nil || s.count() != 2 || time.Since(began) != 32*time.Second {
			t.Errorf("got %v after %d posts and %v, want it bound by the second, after 32s", err, s.count(), time.Since(began))
		}
	})
}

func TestNothingIsBoundWhileTheLeaseHasRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, renewed := &server{}, time.Now().Add(time.Minute)
		pool, outcomes, _ := start(t, s, func() time.Time {
			if time.Now().Before(renewed) {
				return time.Time{}
			}
			return renewed.Add(time.Hour)
		})
		pool.Bind(t.Context(), decision.Bind{Pod: pod, Node: "n1"})
		time.Sleep(59 * time.Second)
		if s.count() != 0 {
			t.Fatal("a Binding went out without the Lease")
		}
		if err := <-outcomes; err != nil {
			t.Fatalf("once the Lease was renewed: %v", err)
		}
	})
}

func TestAFullPoolSaysWhenItHasRoomAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{hold: make(chan struct{})}
		pool, _, room := start(t, s, nil)
		for i := range 2 {
			if pool.Full() {
				t.Fatalf("the pool of 2 is full with %d", i)
			}
			pool.Bind(t.Context(), decision.Bind{Pod: pod, Node: "n1"})
		}
		synctest.Wait()
		if !pool.Full() || len(room) > 0 {
			t.Fatal("the pool of 2 has room with 2 in flight")
		}
		close(s.hold)
		synctest.Wait()
		if pool.Full() || len(room) != 1 {
			t.Fatalf("after both ended: full = %t, and it said %d times that it has room", pool.Full(), len(room))
		}
	})
}

func TestABindingThatOutlivesItsTermKeepsItsRoomUntilItCannotLand(t *testing.T) {
	for name, tc := range map[string]struct {
		boundTo    string
		wantFailed bool
		wantWait   bool
	}{
		"it lands":                     {boundTo: "n1"},
		"the next leader has moved it": {boundTo: "n2", wantFailed: true},
		"it never lands":               {wantFailed: true, wantWait: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, began := &server{script: []reply{{}}}, time.Now()
				err := bindUntilTheTermEnds(t, s, began.Add(firstRetry/2))
				doubt, ok := errors.AsType[*DoubtError](err)
				if !ok {
					t.Fatalf("got %v, want a doubt", err)
				}
				time.AfterFunc(10*time.Second, func() {
					s.mu.Lock()
					defer s.mu.Unlock()
					s.node = tc.boundTo
				})
				failed := doubt.Failed(t.Context())
				if took := time.Since(began); failed != tc.wantFailed || took > landingTime != tc.wantWait || s.count() != 1 {
					t.Errorf("failed = %t after %v and %d posts", failed, took, s.count())
				}
			})
		})
	}
}

func TestABindingThatWasNeverSentIsInNoDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		if err := bindUntilTheTermEnds(t, s, time.Now()); err == nil || inDoubt(err) || s.count() != 0 {
			t.Errorf("got %#v after %d posts", err, s.count())
		}
	})
}

// bindUntilTheTermEnds stops the pool a second after the Lease has run out.
func bindUntilTheTermEnds(t *testing.T, s *server, deadline time.Time) error {
	ctx, stop := context.WithDeadline(t.Context(), deadline.Add(time.Second))
	defer stop()
	pool, outcomes, _ := startUntil(ctx, t, s, func() time.Time { return deadline })
	pool.Bind(ctx, decision.Bind{Pod: pod, Node: "n1"})
	return <-outcomes
}
