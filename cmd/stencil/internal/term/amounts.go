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
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || strings.HasSuffix(string(name), "/memory") ||
		strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// Amount writes a quantity as a manifest would: "250m", "16Gi", "0.5" cards. Bytes are rounded down to whole mebibytes.
func Amount(name v1.ResourceName, q resource.Quantity) string {
	switch value := q.Value(); {
	case name == v1.ResourceCPU && q.MilliValue()%1000 != 0:
		return strconv.FormatInt(q.MilliValue(), 10) + "m"
	case inBytes(name) && value >= 1<<20:
		return resource.NewQuantity(value&^(1<<20-1), resource.BinarySI).String()
	case q.CmpInt64(value) != 0 && !inBytes(name):
		return Decimal(q.AsApproximateFloat64())
	default:
		return strconv.FormatInt(value, 10)
	}
}

// Decimal writes a number with up to three decimals. Only nothing comes out as 0.
func Decimal(value float64) string {
	if value > 0 {
		value = max(value, 0.001)
	}
	return strconv.FormatFloat(math.Round(value*1000)/1000, 'f', -1, 64)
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
	return Decimal(value) + unit
}

// Compact is Rough in at most seven characters, however large the quantity is: "123k", "1.2G".
func Compact(name v1.ResourceName, q resource.Quantity) string {
	value, unit := q.AsApproximateFloat64(), ""
	if value < 1e5 || inBytes(name) && value < 1<<60 {
		return Rough(name, q)
	}
	for _, larger := range []string{"k", "M", "G", "T", "P", "E"} {
		if value >= 999.5 {
			value, unit = value/1000, larger
		}
	}
	if value >= 999.5 {
		return ">999E"
	}
	return strconv.FormatFloat(value, 'g', 3, 64) + unit
}

// Brief is Compact for a count.
func Brief(n int) string { return Compact("", *resource.NewQuantity(int64(n), resource.DecimalSI)) }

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
