package expr

import (
	"fmt"
	"strings"
	"testing"
)

func TestRewriteRenamesNamesAndNothingElse(t *testing.T) {
	for source, want := range map[string]string{
		"object.object.?object":                  "OBJECT.object.?object",
		"a ? object : b":                         "A ? OBJECT : B",
		"variables\n  .x.y // object":            "VARIABLES.X.y",
		`'object' + "é \" object" + r'''a 'b'''`: `'object' + "é \" object" + r'''a 'b'''`,
	} {
		if got := Rewrite(source, strings.ToUpper); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestObjectFieldsGivesUpWhenInDoubt(t *testing.T) {
	for source, want := range map[string]string{
		"has(object.metadata.labels) && object.?spec.?nodeName.hasValue() && object.metadata.labels.a": "[{metadata labels  true} {spec nodeName  false} {metadata labels  false}] true",
		"namespaceObject.metadata.name + 'request' + x.object":                                         "[] true",
		"object.spec.?containers.orValue([]).map(c, c.?resources.orValue({})).all(c, c.a)":             "[{spec containers resources false}] true",
		"object.spec.containers.map(c, c.name + string(size(c.args)))":                                 "[{spec containers  false}] true",
		"object.spec.containers.map(c, c.name == 'a', c)":                                              "[{spec containers  false}] true",
		"object.spec.containers.map(c, c)":                                                             "[{spec containers  false}] true",
		"object.spec.containers.filter(c, c.name == 'a')":                                              "[{spec containers  false}] true",
		"object.spec.containers.exists(c, has(c.resources) && size([c.resources, 1]) > 0)":             "[{spec containers resources false}] true",
		"object.spec.containers.exists(i, c, i.a && c.name == 'a')":                                    "[{spec containers  false}] true",
		"has(object.spec.affinity.nodeAffinity)":                                                       "[{spec affinity  false}] true",
		"object.metadata.size()":                                                                       "[] false",
		"object.spec['nodeName']":                                                                      "[] false",
		"dyn(object).spec.nodeName":                                                                    "[] false",
		"object.status.phase":                                                                          "[] false",
		"request.userInfo.username":                                                                    "[] false",
	} {
		fields, ok := ObjectFields(source)
		if got := fmt.Sprint(fields, ok); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
