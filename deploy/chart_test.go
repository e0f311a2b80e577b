package deploy_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

func TestTheChartTakesEverySectionOfTheConfigFile(t *testing.T) {
	type schema struct{ Properties map[string]schema }
	var values schema
	text, err := os.ReadFile("chart/values.schema.json")
	if err == nil {
		err = json.Unmarshal(text, &values)
	}
	if err != nil {
		t.Fatal(err)
	}
	for field := range reflect.TypeFor[configv1alpha1.Configuration]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if _, ok := values.Properties["config"].Properties[name]; !ok && !field.Anonymous {
			t.Errorf("values.schema.json refuses config.%s", name)
		}
	}
}
