package reservation

import (
	"os"
	"strconv"
)

func Knob(name string, d float64) float64 {
	if v, err := strconv.ParseFloat(os.Getenv(name), 64); err == nil {
		return v
	}
	return d
}

var KH0, KAlpha, KPer, KAge, KB0 = Knob("H0", 120), Knob("AL", 0), Knob("PER", 8), Knob("AGE", 1), Knob("B0", 120)
var KH1, KA1, KFar, KX = Knob("H1", 86400), Knob("A1", 1), Knob("FAR", 0), Knob("X", 0)
