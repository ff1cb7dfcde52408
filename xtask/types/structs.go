package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"log"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// structs holds what OpenAPI does not say about each type, by its OpenAPI name.
type structs map[string][]field

type field struct {
	// A scalar or an OpenAPI name, behind any of *, [] and {} (a map).
	Type string `json:"type"`
	// The JSON tag, such as name,omitempty.
	JSON string `json:"json"`
	// The number in the protobuf tag, or 0. The wire type there is wrong for about a hundred fields.
	Number int `json:"number"`
	// The feature gates that the field's comment names.
	Gates string `json:"gates"`
}

// add describes a type and all that it leads to, and returns its name as field.Type has it.
func (found structs) add(goType reflect.Type) string {
	switch goType.Kind() {
	case reflect.Pointer:
		return "*" + found.add(goType.Elem())
	case reflect.Slice:
		return "[]" + found.add(goType.Elem())
	case reflect.Map:
		return "{}" + found.add(goType.Elem())
	case reflect.Struct:
	default:
		return goType.Kind().String()
	}

	name := openAPIName(goType.PkgPath() + "." + goType.Name())
	if _, isKnown := found[name]; isKnown {
		return name
	}
	found[name] = []field{}
	for member := range goType.Fields() {
		tag, isTagged := member.Tag.Lookup("json")
		if !isTagged {
			continue
		}
		described := field{Type: found.add(member.Type), JSON: tag}
		described.Gates = gatesIn(goType.PkgPath())[goType.Name()+"."+member.Name]
		if words := strings.Split(member.Tag.Get("protobuf"), ","); len(words) > 1 {
			described.Number, _ = strconv.Atoi(words[1])
		}
		found[name] = append(found[name], described)
	}
	return name
}

var (
	gateMarker     = regexp.MustCompile(`(?m)^\+featureGate=(\S+)`)
	gatesByPackage = map[string]map[string]string{}
)

// gatesIn reads the +featureGate markers of a package's fields, by Type.Field.
func gatesIn(importPath string) map[string]string {
	if gates, isRead := gatesByPackage[importPath]; isRead {
		return gates
	}
	gates := map[string]string{}
	gatesByPackage[importPath] = gates

	folder, err := exec.Command("go", "list", "-find", "-f={{.Dir}}", importPath).Output()
	if err != nil {
		log.Fatalf("cannot find %s: %v", importPath, err)
	}
	paths, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(folder)), "types*.go"))
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			log.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if declared, ok := node.(*ast.TypeSpec); ok {
				collectGates(declared, gates)
			}
		}
	}
	return gates
}

func collectGates(declared *ast.TypeSpec, gates map[string]string) {
	body, isStruct := declared.Type.(*ast.StructType)
	if !isStruct {
		return
	}
	for _, member := range body.Fields.List {
		var named []string
		for _, marker := range gateMarker.FindAllStringSubmatch(member.Doc.Text(), -1) {
			named = append(named, marker[1])
		}
		for _, name := range member.Names {
			gates[declared.Name.Name+"."+name.Name] = strings.Join(named, ",")
		}
	}
}
