package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Each script asks `tarn __complete`, so it never falls behind the program.
var completionScripts = map[string]string{
	"bash": `_tarn() { mapfile -t COMPREPLY < <(tarn __complete "${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _tarn tarn`,
	"zsh": `_tarn() { compadd -- ${(f)"$(tarn __complete "${(@)words[2,CURRENT]}")"} || _files }
compdef _tarn tarn`,
	"fish": `complete -c tarn -a '(tarn __complete (commandline -opc)[2..] (commandline -ct))'`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c completionCommand) Run(terminal Terminal) error {
	_, err := fmt.Fprintln(terminal.Out, completionScripts[c.Shell])
	return err
}

type completeCommand struct {
	Words []string `arg:"" optional:""`
}

// Run prints the commands or flags that the last word could become.
func (c completeCommand) Run(parsed *kong.Context, terminal Terminal) error {
	node, last := parsed.Model.Node, ""
	for i, word := range c.Words {
		if i == len(c.Words)-1 {
			last = word
		} else if at := slices.IndexFunc(node.Children, func(child *kong.Node) bool {
			return child.Name == word || slices.Contains(child.Aliases, word)
		}); at >= 0 {
			node = node.Children[at]
		}
	}
	var candidates []string
	for _, child := range node.Children {
		if !child.Hidden {
			candidates = append(candidates, child.Name)
		}
	}
	if strings.HasPrefix(last, "-") {
		for _, flag := range slices.Concat(node.AllFlags(true)...) {
			candidates = append(candidates, "--"+flag.Name)
		}
	}
	for _, candidate := range candidates {
		if strings.HasPrefix(candidate, last) {
			if _, err := fmt.Fprintln(terminal.Out, candidate); err != nil {
				return err
			}
		}
	}
	return nil
}
