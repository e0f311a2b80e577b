package document

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// inspection goes through a document before the library converts it. It keeps
// the limits, and finds the faults for which the library would name no field.
type inspection struct {
	linesBefore int
	// path leads to the node at hand.
	path []step
	// aliases counts those being followed, and expanded the bytes that all have added.
	aliases, expanded int
}

// step is a map's key, or else a list's index.
type step struct {
	key   *yaml.Node
	index int
}

// nodeCost is about the memory that a value takes, however short its text.
const nodeCost = 16

func (in *inspection) visit(node *yaml.Node) error {
	if in.aliases > 0 {
		if err := in.expand(nodeCost + len(node.Value)); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode && max(len(in.path), in.aliases) >= maxDepth {
		return fmt.Errorf("line %d: %w", in.linesBefore+node.Line, errTooDeep)
	}
	switch node.Kind {
	case yaml.AliasNode:
		in.aliases++
		defer func() { in.aliases-- }()
		return in.visit(node.Alias)
	case yaml.MappingNode:
		return in.mapping(node)
	case yaml.SequenceNode:
		for i, item := range node.Content {
			if err := in.descend(step{index: i}, item); err != nil {
				return err
			}
		}
	default:
		markScalar(node)
		if node.Tag == "!!float" && strings.ContainsAny(node.Value, "nN") { // .inf or .nan
			return in.faultAt(node, in.path, fmt.Errorf("%.40s is no finite number", node.Value))
		}
	}
	return nil
}

func (in *inspection) expand(bytes int) error {
	if in.expanded += bytes; in.expanded > maxAliasMiB<<20 {
		return fmt.Errorf("aliases expand to more than the limit of %d MiB", maxAliasMiB)
	}
	return nil
}

func (in *inspection) descend(s step, node *yaml.Node) error {
	in.path = append(in.path, s)
	err := in.visit(node)
	in.path = in.path[:len(in.path)-1]
	return err
}

func (in *inspection) mapping(node *yaml.Node) error {
	seen := map[string]bool{}
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if key.Kind == yaml.AliasNode {
			key = new(*key.Alias) // It is about to become text, which the anchor must not.
		}
		if in.aliases > 0 || key != node.Content[i] {
			if err := in.expand(len(key.Value)); err != nil {
				return err
			}
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			return in.faultAt(key, in.path, errors.New("a key must be text; is this a template that was not rendered?"))
		case key.Tag != "!!merge":
			markScalar(key)
			if seen[key.Value] {
				return in.faultAt(key, append(in.path, step{key: key}), errors.New("duplicate key"))
			}
			key.Tag, seen[key.Value] = "!!str", true
		}
		node.Content[i] = key
		if err := in.descend(step{key: key}, node.Content[i+1]); err != nil {
			return err
		}
	}
	mergeInOrder(node)
	return nil
}

func (in *inspection) faultAt(node *yaml.Node, path []step, err error) error {
	var field string
	for _, s := range path {
		if s.key != nil {
			field += "." + s.key.Value
		} else {
			field += "[" + strconv.Itoa(s.index) + "]"
		}
	}
	if field != "" {
		err = fmt.Errorf("%.200s: %w", strings.TrimPrefix(field, "."), err)
	}
	return &Error{Place{in.linesBefore + node.Line, node.Column}, err}
}
