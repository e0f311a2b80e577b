package timeline

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

func TestAJobThatWaitsIsForecastOnArrivalAndOnceReserved(t *testing.T) {
	s := setup(Own, trace.Sizes{"a": 1}, job(0, 8, 3600), job(10, 8, 50))
	s.ForecastOneIn = 1
	fates := replay(t, Stencil, s).Fates
	if len(fates[0].Forecasts) != 0 || len(fates[1].Forecasts) != 2 {
		t.Fatalf("got %+v, want two forecasts for the second job alone", fates)
	}
	for i, f := range fates[1].Forecasts {
		if f.About != time.Hour || f.Latest != time.Hour || f.Start != time.Hour || f.Firm != (i == 1) {
			t.Errorf("forecast %d is %+v, want an hour, and firm only the second time", i, f)
		}
	}
}

func TestOnlyAMissIsExcusedByWorkThatOutranks(t *testing.T) {
	told := func(start int, held, firm, outranked bool) Forecast {
		return Forecast{About: 10 * time.Second, Latest: time.Minute, Start: time.Duration(start) * time.Second, Held: held, Firm: firm, Outranked: outranked}
	}
	o := Outcome{Fates: []Fate{{Forecasts: []Forecast{
		told(20, true, true, true), told(90, true, true, true), told(90, true, true, false), told(10, true, false, false), told(40, false, false, false), {},
	}}}}
	want := results.Sample{
		FirmHeld.Name: 50, firmCount.Name: 2, outranked.Name: 1, contestedHeld.Name: 100, contestedCount.Name: 1,
		looseHeld.Name: 100, looseCount.Name: 1, timeless.Name: 1, errorSeconds.Name: 30, errorPercent.Name: 75,
	}
	if diff := cmp.Diff(want, o.ForecastSample()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
