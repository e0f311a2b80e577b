package gang

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// deviceClassInfix follows the name of a DeviceClass, as in a ResourceQuota.
const deviceClassInfix = ".deviceclass.resource.k8s.io/"

// DevicesOf names the number of a class's devices.
func DevicesOf(class string) v1.ResourceName { return CapacityOf(class, "devices") }

// CapacityOf names the sum of one capacity, such as memory, over a class's devices.
func CapacityOf(class, capacity string) v1.ResourceName {
	return v1.ResourceName(class + deviceClassInfix + capacity)
}

// DeviceClassOf returns the class that a name from DevicesOf or CapacityOf is about, and whether it is the former.
func DeviceClassOf(name v1.ResourceName) (class string, counted bool) {
	class, rest, found := strings.Cut(string(name), deviceClassInfix)
	if !found {
		return "", false
	}
	return class, rest == "devices"
}

// canonical respells Volcano's names for devices, and the extended resource that every class has.
func canonical(name v1.ResourceName) v1.ResourceName {
	for _, prefix := range []string{"deviceclass/", resourcev1.ResourceDeviceClassPrefix} {
		if class, found := strings.CutPrefix(string(name), prefix); found {
			return DevicesOf(class)
		}
	}
	if capacity, class, found := strings.Cut(string(name), ".deviceclass/"); found {
		return CapacityOf(class, capacity)
	}
	return name
}

// respelt keeps the smaller amount of a resource that has two spellings.
func respelt(list v1.ResourceList) v1.ResourceList {
	if len(list) == 0 {
		return nil
	}
	one := make(v1.ResourceList, len(list))
	for name, amount := range list {
		if other, twice := one[canonical(name)]; !twice || amount.Cmp(other) < 0 {
			one[canonical(name)] = amount
		}
	}
	return one
}
