package domain

import "slices"

func init() {
	register(PutView{}, DeleteView{}, ViewReady{}, ViewSourceReplaced{}, ViewDeleted{}, ViewRejected{})
}

// KindView is the kind of a View.
const KindView Kind = "view"

// MaxViewNameLength leaves room for the prefix of a view's placeholder topic.
const MaxViewNameLength = 200

// What a view does with a record that cannot be decoded or evaluated.
const (
	OnErrorDrop      = "DROP"
	OnErrorFailFetch = "FAIL_FETCH"
)

// ViewRef identifies a view.
func ViewRef(vcluster, name string) Ref { return Ref{Kind: KindView, Name: vcluster + "/" + name} }

// ViewSpec is a view as it was asked for.
type ViewSpec struct {
	VCluster string `json:"vcluster"`
	Name     string `json:"name"`
	// Language is the transformation's type as it was sent: "sql" in any case.
	Language  string `json:"language"`
	Statement string `json:"statement"`
	OnError   string `json:"on_error"`
	// PhysicalCluster is the source's cluster as it was sent, which may be empty or an alias.
	PhysicalCluster string `json:"physical_cluster,omitempty"`
	// Registry names a schema registry connection. It is empty for plain JSON.
	Registry string `json:"registry,omitempty"`
	// Cluster is the id of the source's cluster, and Source the topic that the statement reads.
	Cluster string `json:"cluster"`
	Source  string `json:"source"`
}

// Scope is what a key must reach to see, read or change the view.
func (s ViewSpec) Scope() Scope { return TopicScope(s.Cluster, s.Source, s.Name) }

// View is a topic that the gateway computes from another as it is read.
type View struct {
	ViewSpec
	// Incarnation changes with the source, whose offsets mean nothing in another topic.
	Incarnation string
	// SourceID and PlaceholderID are Kafka's ids, empty until a worker has made the placeholder.
	SourceID, PlaceholderID string
	// Retired lists the placeholders of earlier incarnations that may still exist.
	Retired []string
}

// Ref implements Resource.
func (v *View) Ref() Ref { return ViewRef(v.VCluster, v.Name) }

// IndexKeys implements Indexed.
func (v *View) IndexKeys() []IndexKey {
	return []IndexKey{UsersOf(VirtualClusterRef(v.VCluster)), UsersOf(TopicRef(v.Cluster, v.Source))}
}

// Placeholder is the topic, on the main cluster, under which groups keep their offsets in the view.
func (v *View) Placeholder() string { return PlaceholderTopic(v.Incarnation, v.Name) }

// Placeholders lists every topic that may have been made for the view.
func (v *View) Placeholders() []string { return append(slices.Clip(v.Retired), v.Placeholder()) }

func (v *View) reincarnate(incarnation string) {
	v.Retired, v.Incarnation, v.SourceID, v.PlaceholderID = v.Placeholders(), incarnation, "", ""
}

// PutView makes or changes a view.
type PutView struct {
	ViewSpec
	// Previous is what the command replaces, and what returns if it loses a race.
	Previous *ViewVersion `json:"previous,omitempty"`
}

// ViewVersion is a view at one time.
type ViewVersion struct {
	ViewSpec
	Incarnation string `json:"incarnation"`
}

// Type implements Change.
func (PutView) Type() string { return "tarn.view.put.v1" }

// Target implements Command.
func (c PutView) Target() Ref { return ViewRef(c.VCluster, c.Name) }

// Admit implements Command.
func (c PutView) Admit(state State) error {
	if err := CheckTopicName("metadata.name", c.Name); err != nil {
		return err
	}
	switch {
	case len(c.Name) > MaxViewNameLength:
		return InvalidField("metadata.name", "a view's name may have at most %d characters", MaxViewNameLength)
	case IsInternalTopic(c.Name):
		return InvalidField("metadata.name", "%q is reserved for Kafka", c.Name)
	case !topicCharacters.MatchString(c.VCluster):
		return InvalidField("metadata.vCluster", "%q is not the name of a virtual cluster", c.VCluster)
	case IsInternalTopic(c.Source):
		return InvalidField("spec.transformation.statement", "a view cannot read the internal topic %q", c.Source)
	case c.OnError != OnErrorDrop && c.OnError != OnErrorFailFetch:
		return InvalidField("spec.onError.type", "spec.onError.type must be %s or %s", OnErrorDrop, OnErrorFailFetch)
	}
	return c.Recheck(state)
}

// Recheck implements Contested.
func (c PutView) Recheck(state State) error {
	if _, err := FindVirtualCluster(state, c.VCluster); err != nil {
		return err
	}
	return CheckTopicStays(state, c.Cluster, c.Source)
}

// Rejected implements Contested.
func (c PutView) Rejected(cause string) Event {
	return ViewRejected{ViewSpec: c.ViewSpec, Restored: c.Previous, Cause: cause}
}

// Supersedes implements Superseding.
func (PutView) Supersedes(older Command) bool {
	_, put := older.(PutView)
	return put
}

// Apply implements Change.
func (c PutView) Apply(current Resource, stamp Stamp) Resource {
	if current == nil {
		return &View{ViewSpec: c.ViewSpec, Incarnation: stamp.Job}
	}
	return edit(current, func(v *View) {
		if v.Cluster != c.Cluster || v.Source != c.Source {
			v.reincarnate(stamp.Job)
		}
		v.ViewSpec = c.ViewSpec
	})
}

// DeleteView removes a view at once. Its job removes the placeholders, and with them the groups' offsets.
type DeleteView struct {
	ViewSpec
	Placeholders []string `json:"placeholders"`
}

// Type implements Change.
func (DeleteView) Type() string { return "tarn.view.delete.v1" }

// Target implements Command.
func (c DeleteView) Target() Ref { return ViewRef(c.VCluster, c.Name) }

// Admit implements Command.
func (c DeleteView) Admit(state State) error {
	if state.Resource(c.Target()) == nil {
		return Refuse(NotFound, "view %q not found in virtual cluster %q", c.Name, c.VCluster)
	}
	return nil
}

// Supersedes implements Superseding.
func (DeleteView) Supersedes(older Command) bool { return PutView{}.Supersedes(older) }

// Apply implements Change.
func (DeleteView) Apply(Resource, Stamp) Resource { return nil }

// ViewReady reports that a new or changed view has its placeholder, and none of an earlier incarnation.
type ViewReady struct {
	ViewSpec
	Incarnation   string `json:"incarnation"`
	SourceID      string `json:"source_id"`
	PlaceholderID string `json:"placeholder_id"`
}

// Type implements Change.
func (ViewReady) Type() string { return "tarn.view.ready.v1" }

// Apply implements Change.
func (e ViewReady) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(v *View) {
		if v.Incarnation == e.Incarnation {
			v.SourceID, v.PlaceholderID, v.Retired = e.SourceID, e.PlaceholderID, nil
		}
	})
}

// ViewSourceReplaced reports that a view's source was deleted and made again, so groups start afresh.
type ViewSourceReplaced struct {
	Incarnation string `json:"incarnation"`
}

// Type implements Change.
func (ViewSourceReplaced) Type() string { return "tarn.view.source-replaced.v1" }

// Apply implements Change.
func (e ViewSourceReplaced) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(v *View) { v.reincarnate(e.Incarnation) })
}

// ViewDeleted reports that a view and its placeholders are gone.
type ViewDeleted struct{ unchanged }

// Type implements Change.
func (ViewDeleted) Type() string { return "tarn.view.deleted.v1" }

// ViewRejected undoes a put that lost a race with the deletion of its virtual cluster or source.
type ViewRejected struct {
	ViewSpec
	// Restored is nil if the view was new.
	Restored *ViewVersion `json:"restored,omitempty"`
	Cause    string       `json:"cause"`
}

// Type implements Change.
func (ViewRejected) Type() string { return "tarn.view.rejected.v1" }

// Apply implements Change.
func (e ViewRejected) Apply(current Resource, _ Stamp) Resource {
	switch v, ok := current.(*View); {
	case ok && v.ViewSpec != e.ViewSpec:
		return current // a later command has replaced the one that lost
	case e.Restored == nil:
		return nil
	}
	return edit(current, func(v *View) {
		v.reincarnate(e.Restored.Incarnation)
		v.ViewSpec = e.Restored.ViewSpec
		v.Retired = slices.DeleteFunc(v.Retired, func(name string) bool { return name == v.Placeholder() })
	})
}
