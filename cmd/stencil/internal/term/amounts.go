package term

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func inBytes(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// Amount writes a quantity as a manifest would: "250m", "16Gi". Bytes are rounded down to whole mebibytes.
func Amount(name v1.ResourceName, q resource.Quantity) string {
	switch value := q.Value(); {
	case name == v1.ResourceCPU && q.MilliValue()%1000 != 0:
		return strconv.FormatInt(q.MilliValue(), 10) + "m"
	case inBytes(name) && value >= 1<<20:
		return resource.NewQuantity(value&^(1<<20-1), resource.BinarySI).String()
	default:
		return strconv.FormatInt(value, 10)
	}
}

// Rough writes a quantity short, for a table: "12.5", "1.2Ti".
func Rough(name v1.ResourceName, q resource.Quantity) string {
	value, unit := q.AsApproximateFloat64(), ""
	for _, larger := range []string{"Ki", "Mi", "Gi", "Ti", "Pi"} {
		if inBytes(name) && value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	switch {
	case value >= 100:
		return Number(int(math.Round(value))) + unit
	case value >= 1:
		value = math.Round(value*10) / 10
	}
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64) + unit
}

// Share is the part that one quantity is of another, and 0 of nothing.
func Share(part, whole resource.Quantity) float64 {
	if whole.Sign() <= 0 {
		return 0
	}
	return part.AsApproximateFloat64() / whole.AsApproximateFloat64()
}

// Bar draws a share: "███░░░░░  40%". Only all fills it, and only nothing leaves it empty.
func Bar(share float64) string {
	const width = 8
	filled := min(max(int(math.Round(share*width)), 1), width-1)
	if share <= 0 {
		filled = 0
	} else if share >= 1 {
		filled = width
	}
	return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", width-filled), 100*share)
}
