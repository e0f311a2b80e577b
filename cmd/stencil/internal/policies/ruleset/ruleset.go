// Package ruleset reads the rules that a user gives in a config file and in rule
// files, lays them over those that are installed, and says where in its file a fault is.
package ruleset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/document"
	"github.com/stencil-scheduler/stencil/internal/strict"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// maxFileMiB leaves room for CRDs beside the rules.
const maxFileMiB = 32

// Set is what a user has given. The zero value is nothing.
type Set struct {
	// Settings has no defaults filled in, and no rules.
	Settings policies.Config
	// Rules are those of the config file, and then those of the rule files.
	Rules []configv1alpha1.RuleFile
	// Named are rules of the pack that are to be on, with whatever settings they have.
	Named []string
	// CRDs are the kinds that the files define.
	CRDs kinds.Set

	hasConfig bool
	origins   map[string]origin // by rule
}

// ReadConfig takes the rules and settings of a config file.
func (s *Set) ReadConfig(path string) error {
	text, err := document.ReadFile(path, config.MaxSizeMiB)
	if err != nil {
		return fmt.Errorf("config file %s: %w", path, err)
	}
	at, empty := origin{file: document.File{Name: path, Text: text}}, true
	for doc, err := range document.All(text) {
		if empty && (err != nil || string(doc.JSON) != "null") {
			at.line, empty = doc.Line, false
		}
	}
	if empty {
		return fmt.Errorf("config file %s is empty", path)
	}
	if err := at.slips(); err != nil {
		return err
	}
	file, err := config.Parse(text, v1alpha1.DefaultSchedulerName)
	if err != nil {
		return at.locate(err)
	}
	s.Settings = policies.Config{Admission: file.Given, Aliases: file.Scheduler.Aliases}
	s.Settings.SetRules(nil)
	s.hasConfig = true
	counts := map[policies.Section]int{}
	for _, rule := range file.Given.Rules() {
		section, _ := sectionOf(rule)
		at.path = fmt.Sprintf("admission.%s[%d]", section, counts[section])
		counts[section]++
		if err := s.add(rule, at); err != nil {
			return err
		}
	}
	return nil
}

// sectionOf returns where a rule stands in a config file, and in a rule file.
func sectionOf(rule configv1alpha1.RuleFile) (policies.Section, string) {
	switch {
	case rule.Validation != nil:
		return policies.Validations, "validation"
	case rule.Mutation != nil:
		return policies.Mutations, "mutation"
	}
	return policies.Uses, "use"
}

func (s *Set) add(rule configv1alpha1.RuleFile, at origin) error {
	if first, twice := s.origins[rule.RuleName()]; twice && rule.RuleName() != "" {
		return fmt.Errorf("%s: rule %q: the rule at %s has this name too", at.find(at.path+".name"), rule.RuleName(), first.find(first.path+".name"))
	}
	if s.origins == nil {
		s.origins = map[string]origin{}
	}
	s.origins[rule.RuleName()], s.Rules = at, append(s.Rules, rule)
	return nil
}

// ReadFiles takes the rules and CRDs of files and folders.
func (s *Set) ReadFiles(paths []string, stdin io.Reader) error {
	var faults []error
	for _, path := range paths {
		for file, err := range document.Files(path, stdin, maxFileMiB) {
			if err == nil {
				err = s.readFile(file)
			}
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}

func (s *Set) readFile(file document.File) error {
	empty := true
	for doc, err := range document.All(file.Text) {
		at := origin{file: file, line: doc.Line}
		if err != nil {
			return at.locate(err)
		}
		if string(doc.JSON) == "null" {
			continue
		}
		if err := s.readDocument(doc, at); err != nil {
			return err
		}
		empty = false
	}
	if empty {
		return fmt.Errorf("%s is empty", file.Name)
	}
	return nil
}

func (s *Set) readDocument(doc document.Document, at origin) error {
	var head struct {
		metav1.TypeMeta
		Items     []json.RawMessage `json:"items"`
		Admission json.RawMessage   `json:"admission"`
	}
	_ = json.Unmarshal(doc.JSON, &head) // The strict decoder below names any fault.
	switch {
	case head.Kind == "CustomResourceDefinition":
		return at.locate(s.AddCRD(doc.JSON))
	case head.Kind == "List":
		return s.readList(doc, head.Items, at)
	case head.Kind == configv1alpha1.Kind || head.Admission != nil:
		return at.locate(errors.New("this is a config file, so give it with --config"))
	case head.Kind != "":
		return at.locate(fmt.Errorf("a %.80s is neither a rule nor a CRD", head.Kind))
	}
	if err := at.slips(); err != nil {
		return err
	}
	var rule configv1alpha1.RuleFile
	if err := strict.Unmarshal(doc.JSON, &rule); err != nil {
		return at.locate(err)
	}
	if sorts := count(rule.Validation) + count(rule.Mutation) + count(rule.Use); sorts != 1 {
		return at.locate(errors.New("a document needs exactly one of validation, mutation and use; a line with --- starts the next"))
	}
	_, at.path = sectionOf(rule)
	return s.add(rule, at)
}

func count[T any](field *T) int {
	if field == nil {
		return 0
	}
	return 1
}

// readList takes CRDs as "kubectl get" writes them.
func (s *Set) readList(doc document.Document, items []json.RawMessage, at origin) error {
	var faults []error
	for _, item := range items {
		faults = append(faults, s.AddCRD(item))
	}
	if doc.Items != nil {
		for item, err := range doc.Items {
			if err == nil {
				err = s.AddCRD(item)
			}
			faults = append(faults, err)
		}
	}
	return at.locate(errors.Join(faults...))
}

// AddCRD takes one in JSON. Of two for one kind, the later counts.
func (s *Set) AddCRD(text []byte) error {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := json.Unmarshal(text, &crd); err != nil {
		return strict.Explain(text, &crd, err)
	}
	kind, err := kinds.FromCRD(&crd)
	if err == nil {
		s.CRDs = append(slices.DeleteFunc(s.CRDs, func(k kinds.Kind) bool { return k.GroupKind() == kind.GroupKind() }), kind)
	}
	return err
}

// Catalogue resolves and checks a config that Over has made. cluster is asked only for a kind that no CRD here defines.
func (s *Set) Catalogue(cfg policies.Config, cluster kinds.Finder) (policies.Config, *policies.Catalogue, error) {
	cfg.SetDefaults()
	cfg, err := cfg.Resolve(s.CRDs.Find, cluster)
	if err != nil {
		return cfg, nil, s.locate(err)
	}
	catalogue, err := policies.New(cfg)
	return cfg, catalogue, s.locate(err)
}

// Try runs the examples of a rule.
func (s *Set) Try(ctx context.Context, rule configv1alpha1.RuleFile, now time.Time, cluster kinds.Finder) (policies.Trial, error) {
	trial, err := policies.Try(ctx, rule, s.Settings.Aliases, now, s.CRDs.Find, cluster)
	return trial, s.locate(err)
}

// Place says where a field of a rule, or "examples[i]", was written. It is empty for a rule from no file.
func (s *Set) Place(rule, field string) string {
	at, known := s.origins[rule]
	switch {
	case !known:
		return ""
	case strings.HasPrefix(field, string(policies.Examples)):
		return at.find(field)
	}
	return at.find(at.path + "." + field)
}
