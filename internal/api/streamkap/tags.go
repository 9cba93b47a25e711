package streamkap

import (
	"encoding/hex"
	"errors"
	"net/http"
	"slices"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/projections"
)

type tagRequest struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type"`
}

type tagSearchRequest struct {
	TagIDs []string `json:"tag_ids,omitempty"`
}

type tagReply struct {
	domain.Tag
	Custom bool `json:"custom"`
}

type tagsReply struct {
	Tags []tagReply `json:"tags"`
}

func tagRoutes() []api.Route {
	filters := []string{"tag_name", "tag_type", "tag_ids"}
	return []api.Route{
		{Method: http.MethodGet, Path: "/tags", Handle: listTags, Summary: "List tags", Query: filters, Reply: tagsReply{}},
		{Method: http.MethodPost, Path: "/tags/search", Need: api.Read, Handle: listTags, Summary: "Search tags", Query: filters, Body: tagSearchRequest{}, Reply: tagsReply{}},
		{Method: http.MethodPost, Path: "/tags", Handle: saveTag, Summary: "Create a tag", Body: tagRequest{}, Reply: tagReply{}},
		{Method: http.MethodPut, Path: "/tags/:id", Handle: saveTag, Summary: "Change a tag", Body: tagRequest{}, Reply: tagReply{}},
		{Method: http.MethodDelete, Path: "/tags/:id", Handle: deleteTag, Summary: "Delete a tag", Reply: deleteReply{}},
	}
}

func listTags(r *api.Request) error {
	body := tagSearchRequest{TagIDs: r.QueryList("tag_ids")}
	if len(r.Body) > 0 {
		if err := r.Decode(&body); err != nil {
			return err
		}
	}
	types, name := r.QueryList("tag_type"), r.Query("tag_name")
	reply := tagsReply{Tags: []tagReply{}}
	for _, tag := range slices.AppendSeq(slices.Clone(domain.SystemTags), projections.List[domain.Tag](r.State, domain.KindTag, "")) {
		if among(body.TagIDs, tag.ID) && among(types, tag.Types...) && (name == "" || name == tag.Name) {
			reply.Tags = append(reply.Tags, tagReply{*tag, !tag.System})
		}
	}
	return r.JSON(http.StatusOK, reply)
}

// mayChangeTag holds a limited key to making tags: one that exists may be on topics beyond its limits.
func mayChangeTag(r *api.Request) error {
	if r.Key.Limited() {
		return api.Errorf(http.StatusForbidden, "a key with limits may not change or delete a tag, since all topics share it")
	}
	return nil
}

func saveTag(r *api.Request) error {
	var body tagRequest
	if err := r.Decode(&body); err != nil {
		return err
	}
	minted := r.MintBytes("tag")
	command := domain.SaveTag{Tag: domain.Tag{ID: hex.EncodeToString(minted[:12]), Name: body.Name, Description: body.Description, Types: body.Type}}
	replaces := r.Gin.Request.Method == http.MethodPut
	if replaces {
		command.Tag.ID = r.Param("id")
	}
	job, err := r.Submit(func(state *projections.State) (_ domain.Command, err error) {
		if replaces {
			command.Previous, err = domain.FindCustomTag(state, command.Tag.ID)
			err = errors.Join(mayChangeTag(r), err)
		}
		return command, err
	})
	if err == nil && (job.Contest != nil || job.State == domain.JobFailed) {
		err = domain.Refuse(domain.AlreadyExists, "a tag named %q already exists", body.Name)
	}
	// The provider adopts the tag that is there when it gets a 400 with these words.
	if refusal, ok := errors.AsType[*domain.Error](err); ok && refusal.Reason == domain.AlreadyExists {
		return api.Errorf(http.StatusBadRequest, "%s", refusal.Message)
	}
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, tagReply{command.Tag, true})
}

func deleteTag(r *api.Request) error {
	if err := mayChangeTag(r); err != nil {
		return err
	}
	if _, err := r.SubmitCommand(domain.DeleteTag{ID: r.Param("id")}); err != nil {
		return err
	}
	return r.JSON(http.StatusOK, deleteReply{ID: r.Param("id"), Deleted: true})
}
