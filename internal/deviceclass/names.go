// Package deviceclass names the devices of a DeviceClass as resources.
package deviceclass

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// infix follows the name of a DeviceClass, as in a ResourceQuota.
const infix = ".deviceclass.resource.k8s.io/"

// Devices names the number of a class's devices.
func Devices(class string) v1.ResourceName { return Capacity(class, "devices") }

// Capacity names the sum of one capacity, such as memory, over a class's devices.
func Capacity(class, capacity string) v1.ResourceName {
	return v1.ResourceName(class + infix + capacity)
}

// Of returns the class that a name from Devices or Capacity is about, and whether it is the former.
func Of(name v1.ResourceName) (class string, counted bool) {
	class, rest, found := strings.Cut(string(name), infix)
	if !found {
		return "", false
	}
	return class, rest == "devices"
}

// Canonical respells Volcano's names for devices, and the extended resource that every class has.
func Canonical(name v1.ResourceName) v1.ResourceName {
	for _, prefix := range []string{"deviceclass/", resourcev1.ResourceDeviceClassPrefix} {
		if class, found := strings.CutPrefix(string(name), prefix); found {
			return Devices(class)
		}
	}
	if capacity, class, found := strings.Cut(string(name), ".deviceclass/"); found {
		return Capacity(class, capacity)
	}
	return name
}

// Respelt gives each resource one spelling. It keeps the smaller amount of one that had two.
func Respelt(list v1.ResourceList) v1.ResourceList {
	if len(list) == 0 {
		return nil
	}
	one := make(v1.ResourceList, len(list))
	for name, amount := range list {
		if other, twice := one[Canonical(name)]; !twice || amount.Cmp(other) < 0 {
			one[Canonical(name)] = amount
		}
	}
	return one
}
