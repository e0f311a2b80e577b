package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

// typeNames says how to write the Go types that have no section of their own.
var typeNames = map[string]string{
	"bool": "boolean", "int32": "integer", "int64": "integer", "metav1.Duration": "duration",
	"admissionregistrationv1.OperationType": "string",
	"metav1.LabelSelector":                  "label selector",
	"runtime.RawExtension":                  "JSON",
	"kubeschedulerv1.KubeSchedulerProfile":  "[profile](https://kubernetes.io/docs/reference/scheduling/config/)",
}

// schema is the source of the config file's Go package.
type schema struct {
	structs map[string]*ast.StructType
	// words are the constants of each string type.
	words map[string][]string
}

func configPage(dir string) (string, error) {
	s, err := parseSchema(dir)
	if err != nil {
		return "", err
	}
	var b strings.Builder
	fmt.Fprintf(&b, "# Config file\n\nThe fields of the file with `apiVersion: %s` and `kind: %s`.\n"+
		"[Configuration](../configuration.md) has examples. [RuleFile](#rulefile) is a document of a [rule file](../own-rules.md).\n", configv1alpha1.APIVersion, configv1alpha1.Kind)
	for sections, i := []string{configv1alpha1.Kind, "RuleFile"}, 0; i < len(sections); i++ {
		fmt.Fprintf(&b, "\n## %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", sections[i])
		fields := s.structs[sections[i]].Fields.List
		for _, field := range fields {
			if name := jsonName(field); name != "" {
				fmt.Fprintf(&b, "| `%s` | %s | %s |\n", name, s.describeType(field.Type, &sections), meaning(field))
			}
		}
	}
	return b.String(), nil
}

func parseSchema(dir string) (*schema, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	s := &schema{structs: map[string]*ast.StructType{}, words: map[string][]string{}}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			s.note(node)
		}
	}
	return s, nil
}

func (s *schema) note(node ast.Node) {
	switch spec := node.(type) {
	case *ast.TypeSpec:
		if structure, ok := spec.Type.(*ast.StructType); ok {
			s.structs[spec.Name.Name] = structure
		}
	case *ast.ValueSpec:
		if spec.Type != nil && len(spec.Values) == 1 {
			name := types.ExprString(spec.Type)
			s.words[name] = append(s.words[name], strings.ReplaceAll(types.ExprString(spec.Values[0]), `"`, "`"))
		}
	}
}

// describeType also adds the structs that it meets to sections.
func (s *schema) describeType(expr ast.Expr, sections *[]string) string {
	switch t := expr.(type) {
	case *ast.StarExpr:
		return s.describeType(t.X, sections)
	case *ast.ArrayType:
		return "list of " + s.describeType(t.Elt, sections)
	case *ast.MapType:
		return "map of " + s.describeType(t.Value, sections)
	}
	name := types.ExprString(expr)
	switch {
	case s.structs[name] != nil:
		if !slices.Contains(*sections, name) {
			*sections = append(*sections, name)
		}
		return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
	case s.words[name] != nil:
		return strings.Join(s.words[name], ", ")
	case typeNames[name] != "":
		return typeNames[name]
	}
	return name
}

func jsonName(field *ast.Field) string {
	if field.Tag == nil {
		return ""
	}
	tag, _ := strconv.Unquote(field.Tag.Value) // the compiler has checked it
	name, _, _ := strings.Cut(reflect.StructTag(tag).Get("json"), ",")
	return name
}

// meaning is the field's comment, with the name as the file spells it.
func meaning(field *ast.Field) string {
	text := strings.Join(strings.Fields(field.Doc.Text()), " ")
	if rest, ok := strings.CutPrefix(text, field.Names[0].Name+" "); ok {
		text = "`" + jsonName(field) + "` " + rest
	}
	return strings.NewReplacer("|", `\|`, "<", "&lt;").Replace(text)
}
