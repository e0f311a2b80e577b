// Render writes install.yaml from the Helm chart. It runs in deploy/.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// header holds the Namespace, which a chart cannot: Helm keeps the release in it.
const header = `# Code generated from deploy/chart by "make generate". DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  name: ` + v1alpha1.SystemNamespace + `
  labels:
    app.kubernetes.io/name: stencil
    pod-security.kubernetes.io/enforce: restricted
`

// noise matches Helm's notes on where each object came from, and empty lines.
var noise = regexp.MustCompile(`(?m)^(# Source: .*)?\n`)

func main() {
	if err := render(); err != nil {
		log.Fatal(err)
	}
}

func render() error {
	helm := exec.Command("go", "tool", "helm", "template", "stencil", "chart",
		"--namespace", v1alpha1.SystemNamespace, "--kube-version", "1.37.0", "--include-crds", "--no-hooks")
	var manifests strings.Builder
	helm.Stdout, helm.Stderr = &manifests, os.Stderr
	if err := helm.Run(); err != nil {
		return fmt.Errorf("rendering the chart: %w", err)
	}
	return os.WriteFile("install.yaml", []byte(header+noise.ReplaceAllString(manifests.String(), "")), 0o644)
}
