package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/live"
	"github.com/stencil-scheduler/stencil/test/internal/bench/report"
)

const (
	noAdmission    = "none"
	trivialPolicy  = "trivial-policy"
	trivialWebhook = "trivial-webhook"
	stencilPolicy  = "stencil-policy"
	stencilWebhook = "stencil-webhook"
	outsidePolicy  = "outside-policy"
	outsideWebhook = "outside-webhook"
)

func admission(s bench.Settings) []bench.Scenario {
	const trivial = " The trivial policy and webhook only set the scheduler's name."

	a := &live.Admission{Pods: s.Pods / 5}
	client := admit(a, "client", "Admission of pods from a load client")
	client.Method = fmt.Sprintf("%s pods a run, %d at a time.%s The outside-* pods are in a namespace that is not labelled.", count(a.Pods), live.Clients, trivial)
	// Those that are compared run next to each other.
	client.Contenders = []bench.Contender{
		a.Contender(trivialPolicy, live.TrivialPolicy),
		a.Contender(stencilPolicy, live.StencilPolicy),
		a.Outside(outsidePolicy, live.StencilPolicy),
		a.Contender(noAdmission, live.NoAdmission),
		a.Outside(outsideWebhook, live.StencilWebhook),
		a.Contender(stencilWebhook, live.StencilWebhook),
		a.Contender(trivialWebhook, live.TrivialWebhook),
	}
	client.Targets = append(client.Targets, costs(outsidePolicy, 1.05, noAdmission), costs(outsideWebhook, 1.05, noAdmission))
	client.Rounds, client.QuickRounds = 5, 1

	a = &live.Admission{Pods: s.Pods / 2, ByDeployment: true}
	deployment := admit(a, "deployment", "Admission of a Deployment's pods")
	deployment.Method = fmt.Sprintf("One Deployment of %s replicas a run, timed until its status counts them all.%s", count(a.Pods), trivial)
	deployment.Contenders = []bench.Contender{
		a.Contender(trivialPolicy, live.TrivialPolicy),
		a.Contender(stencilPolicy, live.StencilPolicy),
		once(a.Contender(noAdmission, live.NoAdmission)),
		a.Contender(stencilWebhook, live.StencilWebhook),
		a.Contender(trivialWebhook, live.TrivialWebhook),
	}
	deployment.Rounds = 2

	return []bench.Scenario{client, deployment}
}

func admit(a *live.Admission, name, title string) bench.Scenario {
	versusNone := func(contender string) report.Target {
		return report.Target{Metric: live.AdmissionCPU, Contender: contender, Against: []string{noAdmission}}
	}
	return bench.Scenario{
		Name:    "admission-" + name,
		Title:   title,
		Metrics: []report.Metric{live.AdmissionCPU, live.WebhookCPU, live.Creations, live.ServerAllocated},
		Setup:   a.Setup,
		Targets: []report.Target{
			versusNone(stencilPolicy), versusNone(stencilWebhook),
			costs(stencilPolicy, 1.1, trivialPolicy), costs(stencilWebhook, 1.1, trivialWebhook),
		},
	}
}

func costs(contender string, limit float64, baseline string) report.Target {
	target := atMost(limit, live.AdmissionCPU, baseline)
	target.Contender = contender
	return target
}
