package manifest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// converter turns YAML nodes into values that encode as JSON. The libraries'
// own conversions take a key that overrides a merged one for a duplicate, do not
// say where a duplicate is, and count aliases rather than the text they add.
type converter struct {
	// path leads to the node at hand.
	path []string
	// aliases counts those being expanded, and expanded the bytes that all have added.
	aliases, expanded int
}

// nodeCost is about the memory that a value takes, however short its text.
const nodeCost = 16

func (c *converter) convert(node *yaml.Node) (any, error) {
	if c.aliases > 0 {
		if c.expanded += nodeCost + len(node.Value); c.expanded > maxAliasMiB<<20 {
			return nil, fmt.Errorf("aliases expand to more than the limit of %d MiB", maxAliasMiB)
		}
	}
	if node.Kind != yaml.ScalarNode && max(len(c.path), c.aliases) >= maxDepth {
		return nil, fmt.Errorf("line %d: %w", node.Line, errTooDeep)
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.aliases++
		defer func() { c.aliases-- }()
		return c.convert(node.Alias)
	case yaml.MappingNode:
		return c.mapping(node)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = c.child("["+strconv.Itoa(i)+"]", item); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		value, err := scalar(node)
		if err != nil {
			return nil, c.errorAt(node, "", err)
		}
		return value, nil
	}
}

func (c *converter) child(step string, node *yaml.Node) (any, error) {
	c.path = append(c.path, step)
	defer func() { c.path = c.path[:len(c.path)-1] }()
	return c.convert(node)
}

func (c *converter) mapping(node *yaml.Node) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merges []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		if key.Kind != yaml.ScalarNode {
			return nil, c.errorAt(key, "", errors.New("a key must be text; is this a template that was not rendered?"))
		}
		if key.Tag == "!!merge" {
			merges = append(merges, value)
			continue
		}
		if _, duplicate := fields[key.Value]; duplicate {
			return nil, c.errorAt(key, "."+key.Value, errors.New("duplicate key"))
		}
		if c.aliases > 0 || key != node.Content[i] {
			c.expanded += len(key.Value)
		}
		var err error
		if fields[key.Value], err = c.child("."+key.Value, value); err != nil {
			return nil, err
		}
	}
	for _, merge := range merges {
		if err := c.merge(fields, merge); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// merge adds the fields that "<<" offers and the map lacks.
func (c *converter) merge(fields map[string]any, node *yaml.Node) error {
	value, err := c.child("", node)
	if err != nil {
		return err
	}
	sources, isList := value.([]any)
	if !isList {
		sources = []any{value}
	}
	for _, source := range sources {
		offered, ok := source.(map[string]any)
		if !ok {
			return c.errorAt(node, "", errors.New("<< takes a map or a list of maps"))
		}
		for key, value := range offered {
			if _, has := fields[key]; !has {
				fields[key] = value
			}
		}
	}
	return nil
}

func (c *converter) errorAt(node *yaml.Node, step string, err error) error {
	if path := strings.TrimPrefix(strings.Join(c.path, "")+step, "."); path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("line %d: %w", node.Line, err)
}

// scalar reads a value as kubectl does, by YAML 1.1.
func scalar(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		switch node.Value {
		case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	if node.Tag == "!!str" || node.Tag == "!!timestamp" {
		return node.Value, nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	if number, ok := value.(float64); ok && (math.IsInf(number, 0) || math.IsNaN(number)) {
		return nil, fmt.Errorf("%s is no finite number", node.Value)
	}
	return value, nil
}
