package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

const (
	noAdmission    = "none"
	trivialPolicy  = "trivial-policy"
	trivialWebhook = "trivial-webhook"
	stencilPolicy  = "stencil-policy"
	stencilWebhook = "stencil-webhook"
	outsidePolicy  = "outside-policy"
	outsideWebhook = "outside-webhook"
	packPolicy     = "pack-policy"
	packWebhook    = "pack-webhook"
)

// admissions are in an order that puts those compared next to each other.
var admissions = []struct {
	name string
	online.Admission
}{
	{packPolicy, online.Admission{Mechanism: online.StencilPolicy, Pack: true}},
	{trivialPolicy, online.Admission{Mechanism: online.TrivialPolicy}},
	{stencilPolicy, online.Admission{Mechanism: online.StencilPolicy}},
	{outsidePolicy, online.Admission{Mechanism: online.StencilPolicy, Outside: true}},
	{noAdmission, online.Admission{}},
	{outsideWebhook, online.Admission{Mechanism: online.StencilWebhook, Outside: true}},
	{stencilWebhook, online.Admission{Mechanism: online.StencilWebhook}},
	{trivialWebhook, online.Admission{Mechanism: online.TrivialWebhook}},
	{packWebhook, online.Admission{Mechanism: online.StencilWebhook, Pack: true}},
}

func admission(s bench.Settings) []bench.Scenario {
	load := &online.Load{Pods: max(1, s.Pods/100)}
	client := admit("client", "Admission of pods from a load client",
		fmt.Sprintf("%s pods a run, %d at a time. The outside-* pods are in a namespace that is not labelled.", count(load.Pods), online.Clients))
	client.Targets = append(client.Targets, costs(outsidePolicy, 1.05, noAdmission), costs(outsideWebhook, 1.05, noAdmission))
	client.Rounds, client.Teardown = 80, load.Close

	replicas := s.Pods / 2
	deployment := admit("deployment", "Admission of a Deployment's pods",
		fmt.Sprintf("One Deployment of %s replicas a run, timed until its status counts them all.", count(replicas)))
	deployment.Rounds = 2

	for _, a := range admissions {
		client.Contenders = append(client.Contenders, load.Contender(a.name, a.Admission))
		if !a.Outside {
			contender := online.Replicas(a.name, a.Admission, replicas)
			contender.Once = a.name == noAdmission
			deployment.Contenders = append(deployment.Contenders, contender)
		}
	}
	return []bench.Scenario{client, deployment}
}

func admit(name, title, method string) bench.Scenario {
	versusNone := func(contender string) results.Target {
		return results.Target{Metric: online.AdmissionCPU, Contender: contender, Against: []string{noAdmission}}
	}
	return bench.Scenario{
		Name:    "admission-" + name,
		Title:   title,
		Method:  method + " The trivial policy and webhook only set the scheduler's name.",
		Metrics: []results.Metric{online.AdmissionCPU, online.WebhookCPU, online.Creations, online.ServerAllocated},
		Targets: []results.Target{
			versusNone(stencilPolicy), versusNone(stencilWebhook),
			costs(stencilPolicy, 1.1, trivialPolicy), costs(stencilWebhook, 1.1, trivialWebhook),
			costs(packPolicy, 1.25, trivialPolicy), costs(packWebhook, 1.25, trivialWebhook),
		},
	}
}

func costs(contender string, limit float64, baseline string) results.Target {
	target := atMost(limit, online.AdmissionCPU, baseline)
	target.Contender = contender
	return target
}
