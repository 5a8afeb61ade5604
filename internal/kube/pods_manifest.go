package kube

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RestartAnnotation is "true" on a pod that may be evicted when its JWT is stale.
const RestartAnnotation = "tokenwatch/restart"

// Pod is what tokenwatch keeps of a pod.
type Pod struct {
	Namespace, Name, UID, ResourceVersion string
	Created                               time.Time
	Deleting, Ready                       bool
	// Hostname is spec.hostname, which replaces Name as the host name of its containers.
	Hostname string
	// Restartable says that it carries [RestartAnnotation].
	Restartable bool
	// Owner is its controller; zero if it has none.
	Owner Owner
	// Workload is the same for pods that replace each other, such as "Deployment/api"; "" with no Owner.
	Workload string
	// Running are its containers that run now, sidecars among them.
	Running []Container
}

// String returns namespace/name.
func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// Owner names a pod's controller.
type Owner struct{ APIVersion, Kind, Name string }

// Container is a running container.
type Container struct {
	Name    string
	Started time.Time
	// Copies are what it took from Secrets at that moment, and never gets again.
	Copies []Copy
}

// Way is how a container takes a Secret once: the name of the field in its spec.
type Way string

// The ways.
const (
	WayEnv     Way = "env"
	WayEnvFrom Way = "envFrom"
	WaySubPath Way = "subPath"
)

// Copy is one entry of a Secret, or all of them if Entry is "".
type Copy struct {
	Way           Way
	Secret, Entry string
}

type podManifest struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Hostname                   string
		Containers, InitContainers []containerManifest
		Volumes                    []volumeManifest
	}
	Status struct {
		Conditions                               []struct{ Type, Status string }
		ContainerStatuses, InitContainerStatuses []struct {
			Name  string
			State struct {
				Running *struct{ StartedAt time.Time }
			}
		}
	}
}

type containerManifest struct {
	Name string
	Env  []struct {
		ValueFrom struct{ SecretKeyRef struct{ Name, Key string } }
	}
	EnvFrom      []struct{ SecretRef struct{ Name string } }
	VolumeMounts []struct{ Name, SubPath, SubPathExpr string }
}

type volumeManifest struct {
	Name      string
	Secret    secretSource
	Projected struct {
		Sources []struct{ Secret secretSource }
	}
}

// secretSource has a SecretName in a volume, and a Name in a projection.
type secretSource struct {
	SecretName, Name string
	Items            []struct{ Key, Path string }
}

func (m *podManifest) pod() Pod {
	meta := &m.Metadata
	p := Pod{
		Namespace: meta.Namespace, Name: meta.Name, UID: string(meta.UID), ResourceVersion: meta.ResourceVersion,
		Created: meta.CreationTimestamp.UTC(), Deleting: meta.DeletionTimestamp != nil, Hostname: m.Spec.Hostname,
		Restartable: meta.Annotations[RestartAnnotation] == "true",
		Ready:       slices.Contains(m.Status.Conditions, struct{ Type, Status string }{"Ready", "True"}),
	}
	// A Node owns the mirror of a static pod, which an eviction does not restart.
	if owner := metav1.GetControllerOfNoCopy(meta); owner != nil && owner.Kind != "Node" {
		p.Owner, p.Workload = Owner{owner.APIVersion, owner.Kind, owner.Name}, owner.Kind+"/"+owner.Name
		if name, ok := strings.CutSuffix(owner.Name, "-"+meta.Labels["pod-template-hash"]); ok && owner.Kind == "ReplicaSet" {
			p.Workload = "Deployment/" + name
		}
	}
	statuses := slices.Concat(m.Status.ContainerStatuses, m.Status.InitContainerStatuses)
	for _, spec := range slices.Concat(m.Spec.Containers, m.Spec.InitContainers) {
		for _, status := range statuses {
			if running := status.State.Running; status.Name == spec.Name && running != nil && !running.StartedAt.IsZero() {
				p.Running = append(p.Running, Container{spec.Name, running.StartedAt.UTC(), spec.copies(m.Spec.Volumes)})
			}
		}
	}
	return p
}

func (c *containerManifest) copies(volumes []volumeManifest) []Copy {
	var copies []Copy
	for _, env := range c.Env {
		ref := env.ValueFrom.SecretKeyRef
		copies = append(copies, Copy{WayEnv, ref.Name, ref.Key})
	}
	for _, from := range c.EnvFrom {
		copies = append(copies, Copy{WayEnvFrom, from.SecretRef.Name, ""})
	}
	for _, mount := range c.VolumeMounts {
		at := slices.IndexFunc(volumes, func(v volumeManifest) bool { return v.Name == mount.Name })
		// The volume's root holds the link that the kubelet swaps, and so stays current.
		subPath := path.Clean(cmp.Or(mount.SubPath, mount.SubPathExpr))
		if at < 0 || subPath == "." {
			continue
		}
		if strings.Contains(mount.SubPathExpr, "$(") {
			subPath = ""
		}
		copies = append(copies, volumes[at].Secret.under(subPath)...)
		for _, source := range volumes[at].Projected.Sources {
			copies = append(copies, source.Secret.under(subPath)...)
		}
	}
	return slices.DeleteFunc(copies, func(c Copy) bool { return c.Secret == "" })
}

// under returns the entries at or below a path of the volume; with "", which is an unknown path, all.
func (s secretSource) under(subPath string) []Copy {
	name := cmp.Or(s.SecretName, s.Name)
	if len(s.Items) == 0 {
		return []Copy{{WaySubPath, name, subPath}}
	}
	var copies []Copy
	for _, item := range s.Items {
		if subPath == "" || strings.HasPrefix(path.Clean(item.Path)+"/", subPath+"/") {
			copies = append(copies, Copy{WaySubPath, name, item.Key})
		}
	}
	return copies
}
