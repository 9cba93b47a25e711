package openmetadata

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/guard"
)

const maxPatchOperations = 2000

// PatchOperation is one step of a JSON Patch (RFC 6902).
type PatchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  *string         `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

var (
	fixedAttributes = []string{"id", "name", "fullyQualifiedName", "service", "serviceType", "classification", "deleted"}
	listPosition    = regexp.MustCompile(`/(\d+|-)$`)
)

func readPatch(r *api.Request) (jsonpatch.Patch, error) {
	var operations []PatchOperation
	if err := r.Decode(&operations); err != nil {
		return nil, err
	}
	if len(operations) > maxPatchOperations {
		return nil, domain.Refuse(domain.Invalid, "a patch may have at most %d operations", maxPatchOperations)
	}
	for i, operation := range operations {
		// Clients replace an attribute whether or not it has a value yet.
		if operation.Op == "replace" && operation.Path != "" && !listPosition.MatchString(operation.Path) {
			operations[i].Op = "add"
		}
	}
	patch, err := jsonpatch.DecodePatch(encode(operations))
	if err != nil {
		// The library's words quote the operation, which may hold a secret.
		return nil, domain.Refuse(domain.Invalid, "the body is not a JSON Patch: each operation needs a known op, a path, and its value or from")
	}
	return patch, nil
}

func (h handler) patch(r *api.Request) error {
	patch, err := readPatch(r)
	if err != nil {
		return err
	}
	return h.commit(r, revise(h.inPath(r, domain.IncludeLive), func(w *write, state domain.State, current *domain.Entity, next *domain.Revision) error {
		request, err := h.applyPatch(patch, h.render(r, state, current, everything))
		if err != nil {
			return err
		}
		if next.Content, err = request.content(state, &current.Content); err != nil {
			return err
		}
		next.Content.MessageSchema = patchSchema(current.Name, current.Content.MessageSchema, next.Content.MessageSchema)
		if err := h.complete(&next.Content, &current.Content); err != nil {
			return err
		}
		return w.setConnection(next, &current.Revision, request.Connection)
	}))
}

// applyPatch returns the patched entity as a request.
func (h handler) applyPatch(patch jsonpatch.Patch, entity *EntityReply) (*EntityRequest, error) {
	var before, after map[string]any
	if err := api.DecodeJSON(encode(entity), "", &before, false); err != nil {
		return nil, err
	}
	// An object that is absent can be added to all the same.
	for _, name := range []string{"extension", "topicConfig", "messageSchema", "lifeCycle"} {
		if h.has(name) && before[name] == nil {
			before[name] = map[string]any{}
		}
	}
	options := jsonpatch.NewApplyOptions()
	options.SupportNegativeIndices, options.AccumulatedCopySizeLimit = false, api.MaxBodyBytes
	var patched []byte
	err := guard.Call(func() (err error) {
		patched, err = patch.ApplyWithOptions(encode(before), options)
		return err
	})
	if err != nil {
		return nil, domain.Refuse(domain.Invalid, "the patch does not apply to %s %s: %.300v", h.noun, entity.FullyQualifiedName, err)
	}
	if nesting(patched) > api.MaxNesting {
		return nil, domain.Refuse(domain.Invalid, "the patched %s nests deeper than the limit of %d levels", h.noun, api.MaxNesting)
	}
	if err := api.DecodeJSON(patched, "", &after, false); err != nil {
		return nil, err
	}
	for _, name := range fixedAttributes {
		if !reflect.DeepEqual(before[name], after[name]) {
			return nil, domain.InvalidField(name, "a patch cannot change the attribute %s", name)
		}
	}
	return h.decode(patched)
}

// nesting is how deep valid JSON goes. A patch can put one deep value inside another.
func nesting(document []byte) (deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	for depth := 0; ; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
			deepest = max(deepest, depth)
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
}
