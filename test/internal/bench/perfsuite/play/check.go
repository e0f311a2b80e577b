package play

import (
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// check verifies that the bound pods may be where they are. It uses none of Stencil's code.
func (s *state) check() error {
	nodes := map[string]*v1.Node{}
	for i := range s.nodes {
		nodes[s.nodes[i].Name] = &s.nodes[i]
	}
	held := map[*v1.Node][]*v1.Pod{}
	for i := range s.pods {
		pod := &s.pods[i]
		if node := nodes[pod.Spec.NodeName]; node != nil {
			held[node] = append(held[node], pod)
		} else if pod.Spec.NodeName != "" {
			return fmt.Errorf("pod %s is bound to %s, which does not exist", pod.Name, pod.Spec.NodeName)
		}
	}
	for node, pods := range held {
		if err := errors.Join(checkRoom(node, pods), checkPorts(pods), checkNodeAffinity(node, pods)); err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
	}
	return errors.Join(s.checkAntiAffinity(held), s.checkDevices(), s.checkClaims(held))
}

func checkRoom(node *v1.Node, pods []*v1.Pod) error {
	used := v1.ResourceList{v1.ResourcePods: *resource.NewQuantity(int64(len(pods)), resource.DecimalSI)}
	for _, pod := range pods {
		requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
		if claim := pod.Status.ExtendedResourceClaimStatus; claim != nil {
			for _, mapping := range claim.RequestMappings {
				delete(requests, v1.ResourceName(mapping.ResourceName))
			}
		}
		used = quota.Add(used, requests)
	}
	for name, amount := range used {
		// A scheduler rounds what a node has up to thousandths, as the API server does with requests.
		if has := node.Status.Allocatable[name]; amount.MilliValue() > has.MilliValue() {
			return fmt.Errorf("overfull: its pods request %s of %s, and it has %s", &amount, name, &has)
		}
	}
	return nil
}

func checkPorts(pods []*v1.Pod) error {
	used := fwk.HostPortInfo{}
	for _, pod := range pods {
		for _, port := range schedutil.GetHostPorts(pod) {
			if used.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
				return fmt.Errorf("two pods have the host port %d", port.HostPort)
			}
			used.Add(port.HostIP, string(port.Protocol), port.HostPort)
		}
	}
	return nil
}

func checkNodeAffinity(node *v1.Node, pods []*v1.Pod) error {
	for _, pod := range pods {
		if ok, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !ok { // A malformed term matches nothing.
			return fmt.Errorf("pod %s does not select it", pod.Name)
		}
	}
	return nil
}

func (s *state) checkAntiAffinity(held map[*v1.Node][]*v1.Pod) error {
	namespaces := map[string]labels.Set{}
	for _, namespace := range s.namespaces {
		namespaces[namespace.Name] = namespace.Labels
	}
	type domain struct{ key, value string }
	members := map[domain][]*v1.Pod{}
	for node, pods := range held {
		for key, value := range node.Labels {
			members[domain{key, value}] = append(members[domain{key, value}], pods...)
		}
	}
	for node, pods := range held {
		for _, pod := range pods {
			terms, err := fwk.GetAffinityTerms(pod, fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity))
			if err != nil {
				return err
			}
			for _, term := range terms {
				for _, other := range members[domain{term.TopologyKey, node.Labels[term.TopologyKey]}] {
					if other != pod && term.Matches(other, namespaces[other.Namespace]) {
						return fmt.Errorf("pod %s is beside %s, against its anti-affinity", pod.Name, other.Name)
					}
				}
			}
		}
	}
	return nil
}
