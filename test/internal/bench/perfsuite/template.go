package perfsuite

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"strconv"
	"text/template"

	"sigs.k8s.io/yaml"
)

// value is whatever JSON a workload gives to a template.
type value = any

// Template makes objects of one kind from a Go template of their YAML. In a
// config file it is a path.
type Template[T any] struct {
	path   string
	parsed *template.Template
	values map[string]value
}

// What an op makes if it names no template.
const (
	plainNode = `{metadata: {generateName: node-}, status: {phase: Running,
  capacity: {cpu: 4, memory: 32Gi, pods: 110}, conditions: [{type: Ready, status: "True"}]}}`
	plainPod = `{metadata: {generateName: pod-}, spec: {containers: [{name: pause, image: registry.k8s.io/pause:3.10.2,
  ports: [{containerPort: 80}], resources: {limits: {cpu: 100m, memory: 500Mi}, requests: {cpu: 100m, memory: 500Mi}}}]}}`
	plainNamespace = `{}`
)

// UnmarshalJSON reads the path.
func (t *Template[T]) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &t.path) }

// Given reports whether the op names a file.
func (t *Template[T]) Given() bool { return t.path != "" }

// load reads the file, or takes the plain text if there is none, and tries it out.
func (t *Template[T]) load(r *reader, plain string, params fields) (err error) {
	text := []byte(plain)
	if t.Given() {
		t.path = path.Join(r.dir, t.path)
		if text, err = fs.ReadFile(r.suite, t.path); err != nil {
			return err
		}
	} else if plain == "" {
		return fmt.Errorf("names no template for a %T", *new(T))
	}
	if t.parsed, err = template.New(t.path).Funcs(functions).Parse(string(text)); err != nil {
		return err
	}
	t.values = map[string]value{}
	for name, reference := range params {
		var v value
		resolved, err := r.params.resolve(reference)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(resolved, &v); err != nil {
			return err
		}
		t.values[name] = v
	}
	_, err = t.Render(0, 1)
	return err
}

// Render makes one of count objects.
func (t *Template[T]) Render(index, count int) (*T, error) {
	values := maps.Clone(t.values)
	values["Index"], values["Count"] = index, count
	var text bytes.Buffer
	if err := t.parsed.Execute(&text, values); err != nil {
		return nil, err
	}
	// As upstream's, this decoder ignores the case of a field's name, and a template relies on that.
	object := new(T)
	if err := yaml.UnmarshalStrict(text.Bytes(), object); err != nil {
		return nil, fmt.Errorf("%s: %w", t.path, err)
	}
	return object, nil
}

var functions = template.FuncMap{
	"Int":       whole,
	"DivideInt": arithmetic(func(a, b int) int { return a / b }),
	"Mod":       arithmetic(func(a, b int) int { return a % b }),
	"JSON": func(v value) (string, error) {
		text, err := json.Marshal(v)
		return string(text), err
	},
}

// arithmetic may panic, which a template turns into an error.
func arithmetic(operation func(a, b int) int) func(a, b value) (int, error) {
	return func(a, b value) (int, error) {
		x, errA := whole(a)
		y, errB := whole(b)
		if err := cmp.Or(errA, errB); err != nil {
			return 0, err
		}
		return operation(x, y), nil
	}
}

func whole(v value) (int, error) {
	if number, ok := v.(float64); ok {
		return strconv.Atoi(strconv.FormatFloat(number, 'f', -1, 64))
	}
	return strconv.Atoi(fmt.Sprint(v))
}
