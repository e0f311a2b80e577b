package install

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestKustomizeInstalls(t *testing.T) {
	sb := harness.Shared(t)
	if result := sb.Kubectl(t, "apply", "--server-side", "--force-conflicts", "-k", deployDir); result.Must(t) == "" || result.Stderr != "" {
		t.Errorf("kubectl warns: %s", result.Stderr)
	}
	sb.Stencil(t, "policies", "enable").Must(t)
	stencil := runDeployment(t, sb, "kustomized")
	checkMainJob(t, sb)
	written := writtenByStencil(t, sb)
	sb.Kubectl(t, "apply", "--server-side", "-k", deployDir).Must(t)
	if writtenByStencil(t, sb) != written {
		t.Error("applying again has changed the arbiter's path or certificate")
	}

	t.Run("the roles are narrow and enough", func(t *testing.T) { checkRoles(t, sb) })
	t.Run("the alerts and the dashboard name real metrics", func(t *testing.T) { checkMetricNames(t, stencil) })

	sb.Stencil(t, "policies", "disable").Must(t)
	must(t, stencil.Stop(t.Context()))
	deleted := sb.Kubectl(t, "delete", "-k", deployDir, "-l", "app.kubernetes.io/name=stencil", "--timeout="+harness.Timeout.String()).Must(t)
	if strings.Contains(deleted, "customresourcedefinition") {
		t.Errorf("users' objects went with their CRD:\n%s", deleted)
	}
	checkNothingIsLeft(t, sb)
}

func checkRoles(t *testing.T, sb *harness.Sandbox) {
	roles, err := sb.Client.RbacV1().ClusterRoles().List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var ours, upstream []rbacv1.PolicyRule
	for _, role := range roles.Items {
		if strings.HasPrefix(role.Name, "stencil") {
			ours = append(ours, role.Rules...)
		} else if role.Name == "system:kube-scheduler" || role.Name == "system:volume-scheduler" {
			upstream = append(upstream, role.Rules...)
		}
	}
	for _, rule := range ours {
		if slices.ContainsFunc(slices.Concat(rule.Verbs, rule.APIGroups, rule.Resources), func(word string) bool {
			return word == "*" || word == "secrets" || word == "leases"
		}) {
			t.Errorf("too wide for a ClusterRole: %v", rule)
		}
	}
	_, missing := validation.Covers(ours, upstream)
	for _, rule := range missing {
		// Leases are in a Role. The other two are older paths to what Stencil has.
		if group := rule.APIGroups[0]; group != "coordination.k8s.io" && group != "extensions" && rule.Resources[0] != "bindings" {
			t.Errorf("kube-scheduler has a right that Stencil lacks: %v", rule)
		}
	}
}

var (
	// selector matches any metric in a query, and ownMetric one of Stencil's anywhere.
	selector  = regexp.MustCompile(`([a-z_]+?)(?:_bucket)?\{job=`)
	ownMetric = regexp.MustCompile(`\b(stencil_[a-z_]*?[a-z])(?:_bucket)?\b`)
)

// ofQueues have no series until a queue has amounts or loses a pod. The package gangs reads each of them.
var ofQueues = []string{"stencil_queue_guarantee", "stencil_queue_capability", "stencil_evictions_total"}

func checkMetricNames(t *testing.T, stencil *sandbox.Process) {
	metrics, err := stencil.Metrics(t.Context())
	must(t, err)
	for _, file := range []string{chart + "/monitoring/alerts.yaml", chart + "/monitoring/dashboard.json", "../../../docs/operating.md"} {
		text, err := os.ReadFile(file)
		must(t, err)
		names := slices.Concat(selector.FindAllStringSubmatch(string(text), -1), ownMetric.FindAllStringSubmatch(string(text), -1))
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if metrics[name[1]] == nil && !slices.Contains(ofQueues, name[1]) {
				t.Errorf("%s names %s, which Stencil does not serve", file, name[1])
			}
		}
	}
}
