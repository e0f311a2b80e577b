// Render writes install.yaml from the Helm chart. It runs in deploy/.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

const header = `# Code generated from deploy/chart by "make generate". DO NOT EDIT.` + "\n"

// noise matches what only Helm cares for, and empty lines.
var noise = regexp.MustCompile(`(?m)^(# Source: .*|  annotations:\n    helm.sh/resource-policy: keep)?\n`)

func main() {
	if err := render(); err != nil {
		log.Fatal(err)
	}
}

func render() error {
	// For a release that is kept elsewhere, the chart makes Stencil's Namespace too.
	helm := exec.Command("go", "run", "helm.sh/helm/v4/cmd/helm", "template", "stencil", "chart",
		"--namespace", "default", "--kube-version", "1.37.0", "--include-crds", "--no-hooks",
		"--set", "admission.mode=manual") // the rules' form depends on the cluster's version
	var manifests strings.Builder
	helm.Stdout, helm.Stderr = &manifests, os.Stderr
	if err := helm.Run(); err != nil {
		return fmt.Errorf("rendering the chart: %w", err)
	}
	return os.WriteFile("install.yaml", []byte(header+noise.ReplaceAllString(manifests.String(), "")), 0o644)
}
