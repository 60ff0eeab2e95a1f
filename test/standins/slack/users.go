package slack

import "slices"

// User is a Slack account, as users.info describes it.
type User struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	TeamID     string `json:"team_id"`
	Deleted    bool   `json:"deleted"`
	Bot        bool   `json:"is_bot"`
	Restricted bool   `json:"is_restricted"`
}

// Users returns the accounts: three members, then one of each kind that must not decide.
func Users() []User {
	return []User{
		{ID: "U0APPROVER1", Name: "approver1", TeamID: TeamID},
		{ID: "U0APPROVER2", Name: "approver2", TeamID: TeamID},
		{ID: "U0OUTSIDER", Name: "outsider", TeamID: TeamID},
		{ID: "U0GUEST", Name: "guest", TeamID: TeamID, Restricted: true},
		{ID: "U0PARTNER", Name: "partner", TeamID: "T0PARTNER"}, // in the channel through Slack Connect
		{ID: "U0ROBOT", Name: "robot", TeamID: TeamID, Bot: true},
		{ID: "U0DEPARTED", Name: "departed", TeamID: TeamID, Deleted: true},
	}
}

// FindUser returns the account with a name or id.
func FindUser(nameOrID string) (User, bool) {
	users := Users()
	i := slices.IndexFunc(users, func(u User) bool { return u.Name == nameOrID || u.ID == nameOrID })
	if i < 0 {
		return User{}, false
	}
	return users[i], true
}

// people are the accounts that the pages offer.
func people() []User {
	return slices.DeleteFunc(Users(), func(u User) bool { return u.Bot || u.Deleted })
}
