// Package component holds the programs that the sandbox binary can become:
// etcd, the Kubernetes control plane, kubectl and the simulated kubelets.
//
// It takes minutes to compile, and as long again under the race detector, so
// no test may import it. Package sandbox runs these programs as child processes.
package component

import (
	"fmt"
	"os"
	_ "time/tzdata" // CronJobs name time zones.

	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // As upstream's main packages do.
	kubectl "k8s.io/kubectl/pkg/cmd"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllermanager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	kubescheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var programs = map[string]func() int{
	sandbox.EtcdName:              func() int { return cli.Run(etcdCommand()) },
	sandbox.APIServerName:         func() int { return cli.Run(apiserver.NewAPIServerCommand()) },
	sandbox.ControllerManagerName: func() int { return cli.Run(controllermanager.NewControllerManagerCommand()) },
	sandbox.KubeSchedulerName:     func() int { return cli.Run(kubescheduler.NewSchedulerCommand()) },
	sandbox.KubeletsName:          func() int { return cli.Run(kubeletsCommand()) },
	sandbox.CertManagerName:       func() int { return cli.Run(certManagerCommand()) },
	"kubectl":                     runKubectl,
}

// Dispatch runs the program that the process's first argument names, if there
// is one, and returns its exit code.
func Dispatch() (code int, ok bool) {
	if len(os.Args) < 2 || programs[os.Args[1]] == nil {
		return 0, false
	}
	if err := setKubernetesVersion(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1, true
	}
	os.Args = os.Args[1:] // Upstream's commands read os.Args themselves.
	return programs[os.Args[0]](), true
}

func runKubectl() int {
	// CheckErr prints the error as kubectl does, and exits.
	kubectlutil.CheckErr(cli.RunNoErrOutput(kubectl.NewDefaultKubectlCommand()))
	return 0
}
