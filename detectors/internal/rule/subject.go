package rule

import (
	"bytes"
	"cmp"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// Controllers of the subjects that are no object.
const (
	APIServer = "kube-apiserver"
	Operator  = "operator"
	// Unnamed is the server of a refusal whose rule names none.
	Unnamed = "server"
)

const (
	// maxName is Kubernetes' limit on an object's name.
	maxName = 253
	// maxCached bounds the cache of a matcher that lives for months.
	maxCached = 1 << 16
)

// subjects interns names, since a few objects fill most logs.
type subjects struct {
	byKey map[string]model.Subject
	// The lines of one reconcile mostly come together, and are spared the map.
	lastKey []byte
	last    model.Subject
}

// name sets who an event is about, and reports whether the record says.
func (known *subjects) name(r *Rule, rec *model.Record, object []byte, into *model.Subject) bool {
	var controller, namespace, name []byte
	switch {
	case r.family == familyObject:
		if namespace, name = objectOf(rec, object); len(name) == 0 {
			return false
		}
		fallthrough
	case r.Event == model.EventWorking:
		if r.Controller == "" {
			controller = controllerOf(rec)
		}
	case r.family == familyRefusal:
		*into = model.Subject{Cluster: rec.Cluster, Controller: cmp.Or(r.Controller, Unnamed)}
		return true
	case r.family == familyAPIServer:
		*into = model.Subject{Cluster: rec.Cluster, Controller: APIServer}
		return true
	}
	if max(len(controller), len(namespace), len(name)) > maxName {
		return false
	}
	var buf [128]byte
	key := append(append(append(append(append(append(buf[:0], r.Controller...), controller...), 0), namespace...), 0), name...)
	if bytes.Equal(key, known.lastKey) {
		*into, into.Cluster = known.last, rec.Cluster
		return true
	}
	s, ok := known.byKey[string(key)]
	if !ok {
		if known.byKey == nil || len(known.byKey) >= maxCached {
			known.byKey = map[string]model.Subject{}
		}
		s = model.Subject{
			Controller: cmp.Or(r.Controller, text.Mask(string(controller)), Operator),
			Namespace:  text.Mask(string(namespace)),
			Name:       text.Mask(string(name)),
		}
		known.byKey[string(key)] = s
	}
	known.lastKey, known.last = append(known.lastKey[:0], key...), s
	*into, into.Cluster = s, rec.Cluster
	return true
}

// controllerOf knows the field of controller-runtime, and the logger of its v0.11.
func controllerOf(rec *model.Record) []byte {
	if controller, _ := rec.Field("controller"); len(controller) > 0 {
		return controller
	}
	logger, _ := rec.Field("logger")
	if _, controller, found := bytes.Cut(logger, []byte("controller.")); found {
		return controller
	}
	if kind, _, name := fluxObject(logger); name != nil {
		return bytes.ToLower(kind)
	}
	return logger
}

// fluxObject reads Kind/name.namespace, which flux logs prints where a logger's name goes.
func fluxObject(logger []byte) (kind, namespace, name []byte) {
	kind, object, _ := bytes.Cut(logger, []byte("/"))
	dot := bytes.LastIndexByte(object, '.')
	if dot <= 0 || len(kind) == 0 || kind[0] < 'A' || kind[0] > 'Z' {
		return nil, nil, nil
	}
	return kind, object[dot+1:], object[:dot]
}

// objectOf reads the captured object, or else the fields that usually hold one.
func objectOf(rec *model.Record, captured []byte) (namespace, name []byte) {
	if captured != nil {
		return splitObject(captured)
	}
	if name, _ = rec.Field("name"); len(name) > 0 {
		namespace, _ = rec.Field("namespace")
		return namespace, name
	}
	kind, _ := rec.Field("controllerKind")
	logger, _ := rec.Field("logger")
	// Kubebuilder's scaffold names both its logger and a field after the kind.
	scaffolded := logger[bytes.LastIndexByte(logger, '.')+1:]
	for _, key := range [...]string{string(kind), "request", "object", "key", string(scaffolded)} {
		if value, _ := rec.Field(key); len(value) > 0 {
			return splitObject(value)
		}
	}
	if name, _ = rec.Field("resource_name"); len(name) > 0 {
		namespace, _ = rec.Field("resource_namespace")
		return namespace, name
	}
	_, namespace, name = fluxObject(logger)
	return namespace, name
}

func splitObject(b []byte) (namespace, name []byte) {
	if bytes.HasPrefix(b, []byte("{")) {
		return member(b, "namespace"), member(b, "name")
	}
	if namespace, name, found := bytes.Cut(b, []byte("/")); found {
		return namespace, name
	}
	return nil, b
}
