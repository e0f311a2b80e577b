package gangs

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Not parallel: it takes the CRDs away.
func TestStencilWorksWithoutItsCRDsAndNoticesThemComeAndGo(t *testing.T) {
	team := newTeam(t)
	team.addNodes(1, 8)
	team.sb.Kubectl(t, "delete", "-f", stencilCRDs).Must(t)
	defer team.installCRDs(stencilCRDs) // Or a failure here would fail every later test.

	// The shared Stencil has seen the CRDs, and this one never has.
	team.sb.RunStencil(t, sandbox.StencilOptions{Name: "stencil-bare", Args: []string{"--scheduler-name=bare", "--components=-webhook"}})
	harness.Eventually(t, "Stencil has noticed that the CRDs are gone", func(context.Context) error {
		if !strings.Contains(team.sb.Process(sandbox.StencilName).Log(), `no longer served" kind=PodGroup.stencil.sh`) {
			return errors.New("its log does not say so")
		}
		return nil
	})
	schedulers := []string{"bare", v1alpha1.DefaultSchedulerName}
	for _, name := range schedulers {
		web, member := team.template("web-"+name, 1), team.template("train-"+name, 1)
		web.Spec.SchedulerName, member.Spec.SchedulerName = name, name
		team.addPods(1, web)
		job := withMinimum(team.job(2, member), "2")
		team.create(job)
		team.awaitRunning("web-"+name, 1)
		team.awaitWarning(job, "FailedPodGroup", "podgroups.stencil.sh is not installed")
		team.awaitWaiting("train-"+name, 2, v1alpha1.ReasonPodGroupNotFound, "")
	}

	// A reservation holds though it cannot be recorded.
	other := newTeam(t)
	other.starve()
	other.addPods(1, other.template("small", 1))
	other.awaitWaiting("small", 1, v1alpha1.ReasonReserved, "/large-")

	team.installCRDs(stencilCRDs)
	groups := team.awaitGroups("Job 2 ", "Job 2 ")
	for i, name := range schedulers {
		team.awaitRunning("train-"+name, 2)
		await(team, &groups[i], running, standing)
	}
	other.awaitReservations("Starvation Pod 4")
}
