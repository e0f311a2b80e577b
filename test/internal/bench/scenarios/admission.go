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

// admissions are in an order that puts those compared next to each other.
var admissions = []struct {
	name string
	live.Admission
}{
	{trivialPolicy, live.Admission{Mechanism: live.TrivialPolicy}},
	{stencilPolicy, live.Admission{Mechanism: live.StencilPolicy}},
	{outsidePolicy, live.Admission{Mechanism: live.StencilPolicy, Outside: true}},
	{noAdmission, live.Admission{}},
	{outsideWebhook, live.Admission{Mechanism: live.StencilWebhook, Outside: true}},
	{stencilWebhook, live.Admission{Mechanism: live.StencilWebhook}},
	{trivialWebhook, live.Admission{Mechanism: live.TrivialWebhook}},
}

func admission(s bench.Settings) []bench.Scenario {
	load := &live.Load{Pods: max(1, s.Pods/100)}
	client := admit("client", "Admission of pods from a load client",
		fmt.Sprintf("%s pods a run, %d at a time. The outside-* pods are in a namespace that is not labelled.", count(load.Pods), live.Clients))
	client.Targets = append(client.Targets, costs(outsidePolicy, 1.05, noAdmission), costs(outsideWebhook, 1.05, noAdmission))
	client.Rounds, client.Teardown = 80, load.Close

	replicas := s.Pods / 2
	deployment := admit("deployment", "Admission of a Deployment's pods",
		fmt.Sprintf("One Deployment of %s replicas a run, timed until its status counts them all.", count(replicas)))
	deployment.Rounds = 2

	for _, a := range admissions {
		client.Contenders = append(client.Contenders, load.Contender(a.name, a.Admission))
		if !a.Outside {
			contender := live.Replicas(a.name, a.Admission, replicas)
			contender.Once = a.name == noAdmission
			deployment.Contenders = append(deployment.Contenders, contender)
		}
	}
	return []bench.Scenario{client, deployment}
}

func admit(name, title, method string) bench.Scenario {
	versusNone := func(contender string) report.Target {
		return report.Target{Metric: live.AdmissionCPU, Contender: contender, Against: []string{noAdmission}}
	}
	return bench.Scenario{
		Name:    "admission-" + name,
		Title:   title,
		Method:  method + " The trivial policy and webhook only set the scheduler's name.",
		Metrics: []report.Metric{live.AdmissionCPU, live.WebhookCPU, live.Creations, live.ServerAllocated},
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
